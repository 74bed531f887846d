#include "rules/iwarp_senders.h"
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

/// Text in quotes, or else the first bytes in hex.
std::string quoted_private_data(std::string data) {
  constexpr std::size_t most_shown = 32;
  data.erase(data.find_last_not_of('\0') + 1);
  const bool is_text =
      std::all_of(data.begin(), data.end(), [](char c) { return c >= ' ' && c <= '~'; });
  if (data.empty()) return data;
  if (is_text) return '"' + data.substr(0, 2 * most_shown) + '"';
  const Bytes bytes{reinterpret_cast<const std::uint8_t*>(data.data()),
                    std::min(data.size(), most_shown)};
  return fmt::format("0x{:02x}{}", fmt::join(bytes, ""), data.size() > most_shown ? "…" : "");
}

void judge_reject(const IwarpSenders& refusers, Verdicts& out) {
  const IwarpSide& first = *refusers[0].side;
  Finding finding = about_their_peers(out, refusers);
  for (const IwarpSender& refuser : refusers) {
    finding.cite(refuser.side->startup_at);
    finding.cite(refuser.peer->startup_at);
  }
  finding.variant = fmt::format("mpa-reject,port={}", first.port);
  const std::string data = quoted_private_data(first.reject_data);
  finding.summary =
      fmt::format("{} rejected {} to port {} in its MPA reply {}, with {}.", out.host(first.host),
                  counted(refusers.size(), "iWARP connection"), first.port, out.when(finding.span),
                  data.empty() ? "no private data" : "the private data " + data);
  finding.advice =
      "Something listens on that port and refused. Read its log for why it called rdma_reject; if "
      "it did not, its stack refused the MPA options (markers, CRC, IRD and ORD) of the request.";
  finding.evidence = {{"reason", "MPA reject"},
                      {"port", first.port},
                      {"connections", refusers.size()},
                      {"private_data", data}};
  out.add(std::move(finding));
}

void judge_hang_up(const IwarpSenders& refusers, Verdicts& out) {
  const IwarpSide& first = *refusers[0].side;
  Finding finding = about_their_peers(out, refusers);
  for (const IwarpSender& refuser : refusers) {
    finding.cite(refuser.peer->startup_at);
    finding.cite(refuser.side->hung_up);
  }
  finding.variant = fmt::format("no-mpa-reply,port={}", first.port);
  finding.summary = fmt::format("{} closed {} to port {} without answering the MPA request, {}.",
                                out.host(first.host), counted(refusers.size(), "TCP connection"),
                                first.port, out.when(finding.span));
  finding.advice =
      "Check that an iWARP listener, and not a plain TCP one, owns that port, and that it accepts "
      "the request's MPA revision.";
  finding.evidence = {
      {"reason", "no MPA reply"}, {"port", first.port}, {"connections", refusers.size()}};
  out.add(std::move(finding));
}

void judge_mpa_rejects(const Facts& facts, Verdicts& out) {
  using Refusal = std::pair<std::uint16_t, std::string>;
  const auto reject = [](IwarpSender sender) -> std::optional<Refusal> {
    const IwarpSide& side = *sender.side;
    if (!side.startup || !side.startup->rejected) return std::nullopt;
    return Refusal{side.port, side.reject_data};
  };
  for (const IwarpSenders& group : group_iwarp_senders(facts, reject)) judge_reject(group, out);

  const auto hang_up = [](IwarpSender sender) -> std::optional<std::uint16_t> {
    const auto& request = sender.peer->startup;
    const IwarpSide& side = *sender.side;
    if (!request || request->reply || side.startup || side.hung_up.frame == 0) return std::nullopt;
    return side.port;
  };
  for (const IwarpSenders& group : group_iwarp_senders(facts, hang_up)) judge_hang_up(group, out);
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
    finding.variant = fmt::format("reason={}", first.reject_reason);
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
    finding.counters = {out.counter(
        first.lookup ? CounterId::cm_lookup_replies_received : CounterId::cm_rejects_received,
        first.rejected_by_client ? first.server : first.client)};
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
        "Some that connect from both sides at once reject one of the two on purpose. A request "
        "that is never answered is `no-response`.",
    .advice = "Check the listener, its port, the RoCE version and the READ depths at both ends.",
    .reads = topic::handshakes | topic::iwarp,
    .check = check_rejects};

}  // namespace rdmascope::rules
