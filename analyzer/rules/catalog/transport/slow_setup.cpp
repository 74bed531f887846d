#include <algorithm>

#include "rules/iwarp_senders.h"
#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

/// A second sighting within this is a copy from another tap, since no CM timer is so short.
constexpr Nanos shortest_cm_timer = 10 * millisecond;

bool was_repeated(const Sightings& message) { return message.span.duration() >= shortest_cm_timer; }

Span setup_of(const Connection& connection) {
  Span span = connection.requests.span;
  span.include(connection.replies.span);
  span.include(connection.ready);
  return span;
}

/// What held the handshake up, and what to do about that.
std::pair<std::string, std::string> delay_in(const Connection& connection, const Verdicts& out) {
  const std::string client = out.host(connection.client);
  const std::string server = out.host(connection.server);
  const Sightings& requests = connection.requests;
  const Sightings& replies = connection.replies;
  const std::string slow_listener = fmt::format(
      "Find what keeps the listener on {} from calling rdma_accept sooner: a busy event loop, or "
      "slow creation of QPs and memory regions.",
      server);
  if (was_repeated(replies)) {
    return {fmt::format("{} had to repeat its REP, and sent it {} times in all", server,
                        grouped(replies.count)),
            fmt::format("The REQ arrived, so the REP or the RTU was lost, or {} was slow to "
                        "answer. Check the drop counters of the class that the CM uses.",
                        client)};
  }
  if (was_repeated(requests) && connection.receipt.frame == 0) {
    return {fmt::format("the REQ had to be repeated, and was sent {} times in all",
                        grouped(requests.count)),
            fmt::format("The first REQ or its answer was lost, or dropped by a listener whose "
                        "backlog was full. Raise the backlog of rdma_listen on {}, and check the "
                        "drop counters of the class that the CM uses.",
                        server)};
  }
  const Nanos to_reply = replies.span.first.time - requests.span.first.time;
  if (!replies) return {"the capture lacks the REP, and so does not show which side was slow", ""};
  if (to_reply >= setup_of(connection).duration() / 2) {
    return {fmt::format("{} took {} to reply{}", server, human_duration(to_reply),
                        connection.receipt.frame != 0 ? ", and had asked for more time (MRA)" : ""),
            slow_listener};
  }
  return {
      fmt::format("{} took {} to confirm the reply", client,
                  human_duration(connection.ready.time - replies.span.first.time)),
      fmt::format("Find what keeps the application on {} from handling its CM events.", client)};
}

/// Empty where a message may have been lost.
std::optional<Address> slow_side_of(const Connection& connection) {
  if (!connection.replies || was_repeated(connection.replies) ||
      (was_repeated(connection.requests) && connection.receipt.frame == 0))
    return std::nullopt;
  const Nanos to_reply = connection.replies.span.first.time - connection.requests.span.first.time;
  return to_reply >= setup_of(connection).duration() / 2 ? connection.server : connection.client;
}

void check_cm_setups(const Facts& facts, double longest, Verdicts& out) {
  std::map<HostPair, std::vector<const Connection*>> groups;
  for (const Connection& each : facts.transport.connections) {
    const bool done = each.lookup ? each.replies && each.rejected.frame == 0 : each.established();
    if (done && (was_repeated(each.requests) || was_repeated(each.replies) ||
                 to_seconds(setup_of(each).duration()) > longest)) {
      groups[{each.client, each.server}].push_back(&each);
    }
  }
  for (const auto& [hosts, slow] : groups) {
    const Connection& worst = **std::max_element(slow.begin(), slow.end(), [](auto* a, auto* b) {
      return setup_of(*a).duration() < setup_of(*b).duration();
    });
    Finding finding = out.about(hosts.first, hosts.second);
    finding.cite(worst.requests);
    finding.cite(worst.replies);
    finding.cite(worst.ready);
    for (const Connection* each : slow) finding.span.include(setup_of(*each));
    finding.time_lost = setup_of(worst).duration();
    auto [cause, advice] = delay_in(worst, out);
    finding.summary = fmt::format(
        "{}{} took {}, {}: {}.", worst.lookup ? "A service lookup" : "Setting up a connection",
        worst.port ? fmt::format(" to port {}", *worst.port) : "",
        human_duration(finding.time_lost), out.when(setup_of(worst)), cause);
    if (slow.size() > 1) {
      finding.summary +=
          fmt::format(" {} slow too.", counted(slow.size() - 1, "other was", "others were"));
    }
    finding.advice = std::move(advice);
    if (const std::optional<Address> host = slow_side_of(worst)) finding.blame_host(*host);
    finding.evidence = {{"connections", slow.size()},
                        {"setup_s", to_seconds(finding.time_lost)},
                        {"requests", worst.requests.count},
                        {"replies", worst.replies.count}};
    out.add(std::move(finding));
  }
}

void check_mpa_setups(const Facts& facts, double longest, Verdicts& out) {
  const auto delay = [](IwarpSender sender) {
    return sender.peer->startup_at.time - sender.side->startup_at.time;
  };
  const auto is_slow = [&](IwarpSender sender) {
    const auto& reply = sender.peer->startup;
    const bool accepted = sender.side->startup && reply && reply->reply && !reply->rejected;
    return accepted && to_seconds(delay(sender)) > longest ? std::optional{true} : std::nullopt;
  };
  for (const IwarpSenders& slow : group_iwarp_senders(facts, is_slow)) {
    const IwarpSender worst =
        *std::max_element(slow.begin(), slow.end(),
                          [&](IwarpSender a, IwarpSender b) { return delay(a) < delay(b); });
    Finding finding = about_senders(out, slow);
    finding.variant = "mpa";
    finding.cite(worst.side->startup_at);
    finding.cite(worst.peer->startup_at);
    finding.time_lost = delay(worst);
    finding.summary = fmt::format("The MPA reply from port {} of {} came {} after the request, {}.",
                                  worst.peer->port, out.host(worst.peer->host),
                                  human_duration(finding.time_lost), out.when(finding.span));
    finding.evidence = {{"connections", slow.size()}, {"setup_s", to_seconds(finding.time_lost)}};
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule slow_setup{
    .id = "slow-setup",
    .severity = Severity::warning,
    .meaning = "A handshake succeeded, but had to be repeated or took very long.",
    .details =
        "The connection manager waits seconds before it repeats a message, so one lost REQ delays "
        "a job's start by that much. The finding says which message was repeated, or which side "
        "was slow. A handshake that never succeeds is `no-response` or `connection-failed`.",
    .advice =
        "Check how soon the listener accepts connections, and the drop counters of the class that "
        "the handshake travels in.",
    .blame =
        "Either a lost handshake message, or a slow application on {0} or {1}. A capture at {1} "
        "would tell.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"connections"}},
    .thresholds = {{"max_setup_s", 2, "A handshake with no repeat may take this long."}},
    .reads = topic::handshakes | topic::iwarp,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      check_cm_setups(facts, out.threshold("max_setup_s"), out);
      check_mpa_setups(facts, out.threshold("max_setup_s"), out);
    }};

}  // namespace rdmascope::rules
