#include <algorithm>

#include "rules/iwarp_senders.h"
#include "rules/rule.h"
#include "rules/storage/refused_connects.h"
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
  finding.blame_host(first.host);
  finding.blame =
      fmt::format("The application or the iWARP stack on {}, which refused.", out.host(first.host));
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

/// The status in the private data of an NVMe over Fabrics target's reject; 0 for other data.
unsigned nvme_status(const Connection& connection) {
  constexpr std::uint16_t nvme_port = 4420;
  constexpr std::uint16_t discovery_port = 8009;
  // The record format, 0, and the status are each two bytes, with the low one first.
  const std::uint64_t data = connection.reject_private_data;
  const std::uint16_t port = connection.port.value_or(0);
  const bool fits = (port == nvme_port || port == discovery_port) &&
                    connection.reject_reason == 28 && (data & ~(std::uint64_t{0xff} << 40)) == 0;
  return fits ? data >> 40 : 0;
}

void explain_private_data(const Connection& connection, Finding& finding) {
  constexpr ValueName nvme_statuses[] = {{1, "invalid private data length"},
                                         {2, "invalid record format"},
                                         {3, "invalid queue ID"},
                                         {4, "invalid host send queue size"},
                                         {5, "invalid host receive queue size"},
                                         {6, "no resources"},
                                         {7, "invalid IRD"},
                                         {8, "invalid ORD"},
                                         {9, "invalid controller ID"}};
  const std::uint64_t data = connection.reject_private_data;
  if (data == 0) return;
  finding.evidence["private_data"] = fmt::format("{:016x}", data);
  const unsigned status = nvme_status(connection);
  if (const std::string_view name = name_of(nvme_statuses, status); !name.empty()) {
    finding.summary += fmt::format(" It gave NVMe-oF status {} ({}).", status, name);
    finding.evidence["nvme_status"] = status;
    return;
  }
  std::string bytes;
  for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(data >> shift);
  finding.summary += fmt::format(" Its private data begins {}.", quoted_private_data(bytes));
}

/// Sets the reject beside the part of the request that it objects to.
void explain_offer(const Connection& connection, const Verdicts& out, Finding& finding) {
  const unsigned status = nvme_status(connection);
  const auto& accepts = connection.offered_responder_resources;
  const auto& issues = connection.offered_initiator_depth;
  if ((connection.reject_reason == 27 || status == 7 || status == 8) && accepts && issues) {
    finding.summary +=
        fmt::format(" {} had offered {} and an initiator depth of {}.", out.host(connection.client),
                    counted(*accepts, "responder resource"), *issues);
    finding.evidence["responder_resources"] = *accepts;
    finding.evidence["initiator_depth"] = *issues;
    if (status != 0) {
      finding.advice =
          "The target does not accept these READ depths. Compare max_qp_rd_atom and "
          "max_qp_init_rd_atom (ibv_devinfo -v) on both hosts, and read the target's log.";
    }
  } else if (connection.reject_reason == 26 && connection.mtu != 0) {
    finding.summary += fmt::format(" {} had asked for a path MTU of {}.",
                                   out.host(connection.client), grouped(connection.mtu));
  }
}

/// A connection between two hosts that worked.
struct WorkingConnection {
  Moment start;
  /// Null where the capture has only its data.
  const Connection* handshake;
};
using WorkingConnections = std::map<HostPair, std::vector<WorkingConnection>>;

/// By hosts, the lower address first, and in the order of their starts.
WorkingConnections working_connections(const Facts& facts) {
  WorkingConnections all;
  for (const Connection& each : facts.transport.connections) {
    if (each.established() && each.requests)
      all[std::minmax(each.client, each.server)].push_back({each.requests.span.first, &each});
  }
  for (const Stream& stream : facts.streams) {
    if (stream.pairing == Pairing::inferred && stream.response_packets > stream.naks)
      all[std::minmax(stream.src, stream.dst)].push_back({stream.span.first, nullptr});
  }
  for (auto& [hosts, list] : all)
    std::ranges::sort(list, {}, [](const WorkingConnection& each) { return each.start.frame; });
  return all;
}

/// The connection that took the place of a rejected one: a later attempt at the same service, any
/// that follows promptly, or one that the peer opened at the same time.
const WorkingConnection* fallback_for(const Connection& rejected, const WorkingConnections& all,
                                      double prompt_s) {
  const auto found = all.find(std::minmax(rejected.client, rejected.server));
  if (found == all.end() || rejected.lookup) return nullptr;
  for (const WorkingConnection& each : found->second) {
    const Connection* other = each.handshake;
    const bool later = each.start.frame > rejected.rejected.frame;
    const bool prompt = to_seconds(std::abs(each.start.time - rejected.rejected.time)) <= prompt_s;
    const bool same_way = other != nullptr && other->client == rejected.client;
    const bool crossed = other != nullptr && !same_way && prompt &&
                         (later || other->ready.frame > rejected.first_frame());
    if (crossed || (later && (prompt || (same_way && other->service_id == rejected.service_id))))
      return &each;
  }
  return nullptr;
}

void explain_fallback(const Connection& rejected, const WorkingConnection& fallback, Nanos delay,
                      const Verdicts& out, Finding& finding) {
  std::vector<std::string> changes;
  if (const Connection* other = fallback.handshake) {
    if (other->client != rejected.client) changes.emplace_back("the other direction");
    if (other->port && other->port != rejected.port)
      changes.push_back(fmt::format("port {}", *other->port));
    if (other->mtu != rejected.mtu && other->mtu != 0 && rejected.mtu != 0)
      changes.push_back(fmt::format("a path MTU of {}", grouped(other->mtu)));
    if (other->offered_initiator_depth && rejected.offered_initiator_depth &&
        other->offered_initiator_depth != rejected.offered_initiator_depth) {
      changes.push_back(fmt::format("an initiator depth of {}", *other->offered_initiator_depth));
    }
  }
  finding.summary +=
      fmt::format(" Another connection between these hosts worked {}{}.", out.when(fallback.start),
                  changes.empty() ? "" : ", with " + listed(changes));
  finding.evidence["fallback_frame"] = fallback.start.frame;
  finding.time_lost = delay;
  const bool prompt = to_seconds(delay) <= out.threshold("max_fallback_s");
  finding.severity = prompt ? Severity::note : Severity::warning;
  if (prompt) finding.advice = "Nothing, if the application falls back like this on purpose.";
}

void check_rejects(const Facts& facts, const Policy&, Verdicts& out) {
  std::map<std::pair<HostPair, std::uint16_t>, std::vector<const Connection*>> groups;
  for (const Connection& connection : facts.transport.connections) {
    if (connection.rejected.frame != 0)
      groups[{{connection.client, connection.server}, connection.reject_reason}].push_back(
          &connection);
  }
  const WorkingConnections working =
      groups.empty() ? WorkingConnections{} : working_connections(facts);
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
    if (!first.lookup) finding.advice = reject_advice(first.reject_reason);
    explain_private_data(first, finding);
    explain_offer(first, out, finding);
    // The other reasons are about what the client asked for, so either end may be wrong.
    const bool no_listener = first.reject_reason == 8;
    if (!first.lookup && !first.rejected_by_client && nvme_status(first) == 0 &&
        (no_listener || first.reject_reason == 28)) {
      finding.blame_host(first.server);
      finding.blame =
          fmt::format(fmt::runtime(no_listener ? "{}, on which nothing listens for that service, "
                                                 "unless the client asked for the wrong one."
                                               : "The application on {}, which refused."),
                      out.host(first.server));
    }
    // If the last one had a fallback, so had the others, however late.
    const double prompt_s = out.threshold("max_fallback_s");
    if (const WorkingConnection* last = fallback_for(*rejected.back(), working, prompt_s)) {
      const WorkingConnection* own = fallback_for(first, working, prompt_s);
      const Nanos delay = (own != nullptr ? own : last)->start.time - first.rejected.time;
      explain_fallback(*rejected.back(), *last, std::max<Nanos>(delay, 0), out, finding);
    }
    finding.counters = {out.counter(
        first.lookup ? CounterId::cm_lookup_replies_received : CounterId::cm_rejects_received,
        first.rejected_by_client ? first.server : first.client)};
    out.add(std::move(finding));
  }
  judge_mpa_rejects(facts, out);
  storage::judge_refused_connects(facts, out);
}

}  // namespace

extern const Rule connection_failed{
    .id = "connection-failed",
    .severity = Severity::error,
    .meaning =
        "A connection was rejected, by the InfiniBand CM, in an MPA reply or by an NVMe-oF target.",
    .details =
        "Many applications, NCCL among them, exchange QP numbers over TCP and never use the CM. "
        "Some that connect from both sides at once reject one of the two on purpose, and some fall "
        "back to other settings. So a CM reject is a note if a working connection between the same "
        "hosts follows promptly, and a warning if a later attempt at the same service works. A "
        "request "
        "that is never answered is `no-response`.",
    .advice = "Check the listener, its port, the RoCE version and the READ depths at both ends.",
    .blame =
        "The application or its settings, on {0} or on {1}, and not the network. Their logs tell "
        "more than a capture can.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"connections"}},
    .thresholds = {{"max_fallback_s", 1,
                    "A working connection this soon after makes a reject a note."}},
    .reads = topic::handshakes | topic::iwarp,
    .check = check_rejects};

}  // namespace rdmascope::rules
