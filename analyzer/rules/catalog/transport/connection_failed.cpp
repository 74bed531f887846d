#include "rules/iwarp_verdicts.h"
#include "rules/rule.h"
#include "wire/infiniband/cm.h"

namespace rdmascope::rules {
namespace {

const char* reject_advice(std::uint16_t reason) {
  if (reason == 8)
    return "Start the listener, and check its port, the address that it is bound to, and that both "
           "ends use the same RoCE version.";
  if (reason == 28)
    return "The listening application refused it: its log, and the private data of the reject, say "
           "why.";
  if (reason == 26) return "Give both ports the same MTU.";
  if (reason == 27)
    return "Lower the client's initiator_depth, or raise the server's responder_resources.";
  if (reason == 10)
    return "A QP number was reused before the peer had forgotten its last connection. Retry.";
  return "";
}

void check_rejects(const Facts& facts, const Policy&, Verdicts& out) {
  std::map<std::pair<HostPair, std::uint16_t>, std::vector<const Connection*>> groups;
  for (const Connection& connection : facts.transport.connections) {
    if (connection.rejected.frame != 0)
      groups[{{connection.client, connection.server}, connection.reject_reason}].push_back(
          &connection);
  }
  for (const auto& [key, rejected] : groups) {
    const Connection& first = *rejected.front();
    Finding finding = out.about(first.client, first.server);
    for (const Connection* connection : rejected) {
      finding.cite(connection->rejected);
      finding.cite(connection->requests.span.first);
    }
    const std::string_view known = first.lookup
                                       ? name_of(cm::sidr_status_names, first.reject_reason)
                                       : name_of(cm::reject_names, first.reject_reason);
    const std::string_view reason = known.empty() ? "unknown" : known;
    finding.summary = fmt::format(
        "{} rejected {}{} {}, with reason {}: {}.",
        out.host(first.rejected_by_client ? first.client : first.server),
        rejected.size() == 1 ? "a connection" : counted(rejected.size(), "connection"),
        first.port ? fmt::format(" to port {}", *first.port) : "",
        out.when(Span{first.rejected, rejected.back()->rejected}), first.reject_reason, reason);
    finding.evidence = {
        {"reason", first.reject_reason}, {"reason_text", reason}, {"connections", rejected.size()}};
    if (first.port) finding.evidence["port"] = *first.port;
    if (first.reject_private_data != 0) {
      finding.evidence["private_data"] = fmt::format("{:016x}", first.reject_private_data);
      finding.summary +=
          fmt::format(" Its private data begins {:016x}.", first.reject_private_data);
    }
    if (!first.lookup) finding.advice = reject_advice(first.reject_reason);
    finding.counters = {
        {"cm_rx_msgs/rej", out.host(first.rejected_by_client ? first.server : first.client)}};
    out.add(std::move(finding));
  }
  judge_mpa_rejects(facts, out);
}

}  // namespace

extern const Rule connection_failed{
    .id = "connection-failed",
    .severity = Severity::error,
    .meaning = "A connection was rejected, by the InfiniBand CM or in an MPA reply.",
    .details =
        "Many applications, NCCL among them, exchange QP numbers over TCP and never use the CM. "
        "Some that connect "
        "from both sides at once reject one of the two on purpose. A request that is never "
        "answered is `no-response`.",
    .advice = "Check the listener, its port, the RoCE version and the READ depths at both ends.",
    .check = check_rejects};

}  // namespace rdmascope::rules
