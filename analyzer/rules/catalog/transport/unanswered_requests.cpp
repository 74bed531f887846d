#include <algorithm>
#include <set>

#include "rules/incidents/silence_blame.h"
#include "rules/losses.h"
#include "rules/silence.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope::rules {
namespace {

/// No answer takes this long, even in emulation or after a pause that a watchdog would allow.
constexpr Nanos longer_than_any_answer = 200 * millisecond;

/// The streams from one host to another whose answers are overdue.
struct Overdue {
  std::vector<const Backlog*> backlogs;
  /// The one that has waited longest, and since when.
  const Backlog* oldest = nullptr;
  Nanos since = latest_time;
  std::uint64_t packets = 0;
  std::uint64_t demands = 0;
};

Nanos waiting_since(const Backlog& backlog) {
  return std::max(backlog.demands.first.time, backlog.last_progress);
}

/// The streams that would have retried by now if their answers had really been missing.
std::set<StreamId> past_their_timeout(const Facts& facts) {
  std::set<StreamId> streams;
  for (const Connection& connection : facts.transport.connections) {
    // ConnectX waits at least as for exponent 16, and any NIC up to four times what it is set to.
    const Nanos timeout = 4 * timeout_of_exponent(std::max<int>(connection.ack_timeout, 16));
    for (const StreamId id : {connection.client_stream, connection.server_stream}) {
      const Backlog* backlog = backlog_of(facts, id);
      if (backlog != nullptr && connection.ack_timeout != 0 &&
          facts.census.span.last.time - waiting_since(*backlog) > timeout) {
        streams.insert(id);
      }
    }
  }
  return streams;
}

void report_overdue(const Facts& facts, const HostPair& hosts, const Overdue& overdue,
                    Nanos round_trip, SilenceJudge& judge, Verdicts& out) {
  std::vector<StreamId> streams;
  streams.reserve(overdue.backlogs.size());
  for (const Backlog* backlog : overdue.backlogs) streams.push_back(backlog->stream);
  Finding finding = out.about(hosts.first, hosts.second, streams);
  for (const Backlog* backlog : overdue.backlogs) {
    finding.cite(backlog->demands.first);
    finding.span.include(backlog->demands);
  }
  const Moment end = facts.census.span.last;
  const Moment last_answer = facts.transport.host_pairs.at(hosts).last_answer;
  const bool answered_before = overdue.oldest->last_progress != 0;
  finding.time_lost = end.time - overdue.since;
  finding.summary = fmt::format(
      "{} on {} to {} unanswered when the capture ends, after {}{}, and not yet retried.",
      counted(overdue.packets, "packet"), counted(streams.size(), "QP"),
      out.host(hosts.second) + (overdue.packets == 1 ? " is" : " are"),
      human_duration(finding.time_lost),
      round_trip != 0
          ? fmt::format(" where no answer had taken more than {}", human_duration(round_trip))
          : "");
  if (answered_before && last_answer.time <= end.time - finding.time_lost / 2) {
    finding.summary +=
        fmt::format(" {} last answered {}.", out.host(hosts.second), out.when(last_answer));
  }
  finding.evidence = {{"packets_waiting", overdue.packets},
                      {"psn", overdue.oldest->psn},
                      {"waited_s", to_seconds(finding.time_lost)},
                      {"longest_round_trip_s", to_seconds(round_trip)},
                      {"answered_before", answered_before}};
  // Answers that were already on their way say nothing of the silence.
  Span silence{finding.span.last, end};
  Unanswered sent = Unanswered::of(facts, facts.streams[overdue.oldest->stream], silence);
  sent.answered_before = answered_before;
  const SilenceReason reason = judge.reason_for(sent);
  reason.add_to(finding);
  blame_silence(reason, facts, out, finding);
  if (overdue.demands == 1) {
    finding.summary += " One ACK missed by the capture would look the same.";
    finding.confidence = Confidence::medium;
  }
  if (!answered_before) finding.confidence = Confidence::medium;
  out.add(std::move(finding));
}

/// Why overdue requests prove no fault; empty if they do.
std::string doubt_about(const Facts& facts, const HostPair& hosts, const Overdue& overdue) {
  const Nanos end = facts.census.span.last.time;
  const Nanos wait = end - overdue.since;
  const HostPairFacts& pair = facts.transport.host_pairs.at(hosts);
  const auto other = facts.census.other_traffic.find({hosts.second, hosts.first});
  const bool peer_answers = end - pair.last_answer.time < wait / 2;
  const bool peer_talks =
      other != facts.census.other_traffic.end() && other->second.span.last.time > overdue.since;
  const bool stream_is_cut_off = overdue.oldest->last_progress == 0 && pair.last_answer.frame != 0;
  if (facts.fabric.longest_pause() > wait / 4) return "a pause may be holding the answers";
  if (stream_is_cut_off) return "their answers may take a path that the capture does not show";
  const auto goes_on = [&](const Backlog* backlog) {
    return end - backlog->demands.last.time < wait / 4;
  };
  if (std::ranges::any_of(overdue.backlogs, goes_on))
    return "the sender keeps going, as it would if only the capture lacked the answers";
  // The ACK that a capture missed may have covered a few requests.
  const bool few = overdue.backlogs.size() == 1 && overdue.demands <= 2;
  if (facts.totals.capture_missed_packets != 0 && overdue.backlogs.size() < 3)
    return "the capture misses packets, and may have missed the answers";
  if (few && (peer_talks || pair.last_answer.time > overdue.since))
    return "the capture may have missed one ACK";
  if (overdue.backlogs.size() == 1 && wait < longer_than_any_answer && (few || peer_answers))
    return "the capture ends too soon to tell a lost packet from a dead peer";
  if (peer_answers && wait < longer_than_any_answer)
    return "the peer answers other QPs, and the capture ends before any retry is due";
  return {};
}

void check_backlogs(const Facts& facts, SilenceJudge& judge, Verdicts& out) {
  if (facts.transport.backlogs.empty()) return;
  const RoundTrips round_trips = longest_round_trips(facts);
  const auto round_trip_of = [&](const HostPair& hosts) {
    const auto found = round_trips.find(hosts);
    return found != round_trips.end() ? found->second : 0;
  };
  const std::set<StreamId> timed_out = past_their_timeout(facts);
  const double least_wait = out.threshold("min_wait_us") * microsecond;
  const double least_trips = out.threshold("min_round_trips");

  std::map<HostPair, Overdue> groups;
  for (const auto& [id, backlog] : facts.transport.backlogs) {
    if (backlog.recovering || backlog.demand_count == 0) continue;
    const Stream& stream = facts.streams[id];
    const HostPair hosts{stream.src, stream.dst};
    const Nanos since = waiting_since(backlog);
    const auto wait = static_cast<double>(facts.census.span.last.time - since);
    if (!sees_return_path(facts, stream.src, stream.dst)) {
      out.inconclusive(fmt::format("nothing shows that the requests from {} to {} arrive: {}",
                                   out.host(stream.src), out.host(stream.dst), one_way_reason));
      continue;
    }
    const Nanos round_trip = round_trip_of(hosts);
    // Where no answer could be timed, none took longer than the stream was answered for.
    const Nanos longest_trip = round_trip != 0 || !stream.ambiguous || backlog.last_progress == 0
                                   ? round_trip
                                   : backlog.last_progress - stream.span.first.time;
    const double patience = round_trip != 0    ? least_trips * static_cast<double>(round_trip)
                            : longest_trip > 0 ? std::min(longest_trip, longer_than_any_answer)
                                               : longer_than_any_answer;
    // A wait that is too short for a finding can still be too long for an all-clear.
    if (wait <= std::max(patience, least_wait / 5)) continue;
    if (timed_out.contains(id)) {
      out.inconclusive(fmt::format(
          "requests from {} to {} have no answer in the capture, and were not retried when their "
          "timeout ran out; the capture probably missed the answers",
          out.host(stream.src), out.host(stream.dst)));
      continue;
    }
    Overdue& overdue = groups[hosts];
    overdue.backlogs.push_back(&backlog);
    overdue.packets += backlog.packets;
    overdue.demands += backlog.demand_count;
    if (since < overdue.since) std::tie(overdue.oldest, overdue.since) = std::pair{&backlog, since};
  }
  for (const auto& [hosts, overdue] : groups) {
    if (!facts.transport.host_pairs.contains(hosts)) continue;
    const bool brief =
        static_cast<double>(facts.census.span.last.time - overdue.since) <= least_wait;
    if (brief && overdue.demands < 8) continue;
    const std::string doubt = brief ? "the capture ends too soon to tell a delay from a dead peer"
                                    : doubt_about(facts, hosts, overdue);
    if (!doubt.empty()) {
      out.inconclusive(fmt::format(
          "{} from {} to {} had no answer for the last {}, but {}",
          counted(overdue.packets, "packet"), out.host(hosts.first), out.host(hosts.second),
          human_duration(facts.census.span.last.time - overdue.since), doubt));
    } else {
      report_overdue(facts, hosts, overdue, round_trip_of(hosts), judge, out);
    }
  }
}

void check_open_handshakes(const Facts& facts, Verdicts& out) {
  for (const Connection& connection : facts.transport.connections) {
    const std::optional<UnansweredMessage> message = unanswered_message(connection);
    // With more tries than this it is for no-response to judge.
    if (!message || connection.rejected.frame != 0 ||
        (message->tries.count > 2 && connection.receipt.frame == 0)) {
      continue;
    }
    const Nanos wait = facts.census.span.last.time - message->tries.span.first.time;
    if (wait < longer_than_any_answer && !facts.streams.empty()) continue;
    out.inconclusive(fmt::format(
        "a CM {} from {} to {} {} has no {} in the capture; capture both directions for longer",
        message->name, out.host(message->hosts.first), out.host(message->hosts.second),
        out.when(message->tries.span.first),
        connection.receipt.frame != 0 ? "answer but a receipt (MRA)" : "answer"));
    return;
  }
}

}  // namespace

extern const Rule unanswered_requests{
    .id = "unanswered-requests",
    .severity = Severity::warning,
    .meaning =
        "Requests have waited far longer than their round trip, and the capture ends before "
        "a retry.",
    .details =
        "With NCCL's timeout a retry comes only after 4.3 s, so a short capture of a dead peer "
        "holds none. Only requests that demand an answer count, and data in flight at the end of "
        "a file is no fault. The rule is inconclusive where the answer could have gone unseen: in "
        "a one-way capture, during a pause, where the capture may have missed an ACK, and for a "
        "handshake that is still open. Once there are retries, `no-response` takes over.",
    .advice =
        "Check that the peer and its process are alive, and capture for longer than the QP's "
        "timeout to see whether a retry gets through.",
    .blame =
        "Either {1} or the path to it; this capture cannot tell which. A capture at {1} would show "
        "whether the requests arrive.",
    .grouping = {.by = Grouping::By::silence,
                 .what = "Requests were left unanswered",
                 .sums = {"packets_waiting"}},
    .thresholds = {{"min_round_trips", 10,
                    "The wait, in multiples of the longest that an answer from that host took."},
                   {"min_wait_us", 250, "Shorter waits raise no finding."}},
    .explains = {"storage-stall", "job-hang"},
    .reads = topic::streams | topic::handshakes,
    .doubt_leaves_unproven = true,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      SilenceJudge judge{facts, out};
      check_backlogs(facts, judge, out);
      check_open_handshakes(facts, out);
    }};

}  // namespace rdmascope::rules
