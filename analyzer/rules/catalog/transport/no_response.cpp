#include <algorithm>

#include "rules/incidents/silence_blame.h"
#include "rules/loss_counters.h"
#include "rules/losses.h"
#include "rules/manager_conduct.h"
#include "rules/silence.h"

namespace rdmascope::rules {
namespace {

/// Says what the subnet manager did about an InfiniBand path that never came back.
void explain_failed_failover(const Facts& facts, const SilenceReason& reason, Finding& finding) {
  const SubnetModel* model = facts.subnet.model.get();
  const ManagerConduct conduct = conduct_during(facts, finding);
  conduct.add_to(finding.evidence);
  finding.evidence["failover"] = "none";
  if (conduct.update != nullptr) {
    finding.summary += fmt::format(" The subnet manager {}. Traffic still did not resume.",
                                   rewrite_text(*model, conduct));
    finding.advice =
        "Check with ibtracert that the peer can still be reached. If it can, the retries ran out "
        "before the reroute: raise the QP's timeout (NCCL_IB_TIMEOUT).";
    return;
  }
  finding.summary += fmt::format(" {}, and no failover took place.", silence_text(conduct));
  if (conduct.lost) {
    finding.advice =
        "Restart the subnet manager, and run a standby on another host or a switch: with none, "
        "nothing routes around a failed link. Then find that link with iblinkinfo.";
  } else if (!reason.holds_on_infiniband) {
    finding.advice =
        "Check that the peer's port is Active (ibstat) and its process alive, that a subnet "
        "manager answers (sminfo), and that the route is whole (ibtracert SLID DLID).";
  }
}

void give_reason(const Facts& facts, Finding& finding, const SilenceReason& reason,
                 const Verdicts& out) {
  reason.add_to(finding);
  blame_silence(reason, facts, out, finding);
  if (finding.hosts.front().is_lid()) explain_failed_failover(facts, reason, finding);
}

/// What the checks of all pairs of hosts share.
struct SilenceContext {
  const Facts& facts;
  SilenceJudge judge;
  RoundTrips round_trips;
  std::map<HostPair, std::vector<const Backlog*>> oversized_reads;
};

/// Whether many QPs lost their peer at once, and an answer to their first retry is overdue.
bool all_fell_silent(const SilenceContext& context, const StallGroup& group, double least_streams) {
  const auto round_trip = context.round_trips.find({group.src, group.dst});
  if (round_trip == context.round_trips.end()) return false;
  const Moment last_answer =
      context.facts.transport.host_pairs.at({group.src, group.dst}).last_answer;
  const Nanos end = context.facts.census.span.last.time;
  const auto retried_in_vain = [&](const Stall* stall) {
    const Moment retry = stall->retries.span.first;
    return stall->peer_silent && !stall->answers_pass_tap && last_answer.frame < retry.frame &&
           (end - retry.time) / 2 > round_trip->second;
  };
  return static_cast<double>(std::ranges::count_if(group.stalls, retried_in_vain)) >= least_streams;
}

std::string retries_text(const StallGroup& group, const Verdicts& out) {
  const Stall& worst = *group.worst;
  const std::uint64_t most = worst.retries.count;
  const std::string times = most == 1
                                ? fmt::format("once, after {}", human_duration(worst.interval))
                                : fmt::format("{} times, {}", grouped(most), retry_rhythm(worst));
  if (group.stalls.size() == 1)
    return fmt::format("PSN {} was retried {}, {}", worst.psn, times, out.when(worst.span));
  const bool alike = std::ranges::all_of(
      group.stalls, [&](const Stall* stall) { return stall->retries.count == most; });
  return fmt::format("Each of {} QPs retried {}{}, {}", grouped(group.stalls.size()),
                     alike ? "" : "up to ", times, out.when(group.span));
}

void report_silent_peer(SilenceContext& context, const StallGroup& group, Verdicts& out) {
  const Facts& facts = context.facts;
  const Stall& stall = *group.worst;
  const Stream& stream = facts.streams[stall.stream];
  const bool return_path_seen = sees_return_path(facts, group.src, group.dst);
  // Where the ACKs could be out of sight or merely lost, the last retry may have worked.
  // So it may on a path that loses packets, if the capture ends before the next is due.
  const bool cut_short =
      stream.naks != 0 &&
      facts.census.span.last.time - stall.retries.span.last.time < stall.interval;
  const bool doubtful =
      !return_path_seen || stall.answers_pass_tap || stream.ambiguous || cut_short;
  const double needed = out.threshold("min_retries") + (doubtful ? 1 : 0);
  if (static_cast<double>(stall.retries.count) < needed &&
      (stall.retries.count != 1 ||
       !all_fell_silent(context, group, out.threshold("min_streams")))) {
    return;
  }
  const bool one_way = stall.answered_before && stream.response_packets == 0 && !stream.ambiguous &&
                       !return_path_seen;
  if (one_way && stall.retries.count < 7) {
    out.inconclusive(fmt::format("a stream ends with retries, but {}", one_way_reason));
    return;
  }

  Finding finding = finding_about(group, out);
  // A capture that starts as the silence does holds only answers to requests before its start.
  const HostPairFacts& pair = facts.transport.host_pairs.at({group.src, group.dst});
  const bool answered_before =
      stall.answered_before ||
      (!stall.answers_pass_tap && pair.last_answer.frame < stall.retries.span.first.frame &&
       (pair.orphan_responses || stream.ambiguous || stream.response_packets > stream.naks));
  finding.evidence["answered_before"] = answered_before;
  if (group.src.is_lid()) finding.evidence["packets_lost"] = group.packets_waiting;
  finding.summary = retries_text(group, out);
  if (context.oversized_reads.contains({group.src, group.dst}) ||
      (!stall.answers_pass_tap && only_large_packets_fail(facts, group))) {
    finding.summary += ".";
    give_reason(facts, finding,
                {"mtu", "Only smaller packets ever got through.",
                 "Set the same MTU on every link of the path."},
                out);
  } else if (stall.answers_pass_tap) {
    finding.summary += ".";
    give_reason(facts, finding,
                {"return-path",
                 "The requests arrive and their answers pass the capture point, but do not reach "
                 "the sender: the return path is blocked.",
                 "Check the route, the packet filters (UDP 4791) and the ACKs' traffic class from "
                 "the receiver back to the sender."},
                out);
  } else {
    const Backlog* backlog = backlog_of(facts, stream.id);
    const Nanos last_answer = !stall.answered_before ? pair.last_answer.time
                              : backlog != nullptr   ? backlog->last_progress
                                                     : 0;
    if (!answered_before) {
      finding.summary += fmt::format(", and {} never answered {}.", out.host(group.dst),
                                     group.stalls.size() == 1 ? "this QP" : "them");
    } else if (last_answer == 0) {
      finding.summary += ". The QP had got past its earlier requests.";
    } else {
      finding.summary += fmt::format(
          ". {} stopped answering {}; the last answer was {}.", out.host(group.dst),
          group.stalls.size() == 1 ? "this QP" : "them", out.when(Moment{1, last_answer}));
    }
    Unanswered sent = Unanswered::of(facts, stream, stall.retries.span);
    sent.answered_before = answered_before;
    sent.size = stall.stuck_size;
    give_reason(facts, finding, context.judge.reason_for(sent), out);
  }
  if (!return_path_seen) finding.confidence = Confidence::medium;
  finding.counters = timeout_counters(group.src, out);
  out.add(std::move(finding));
}

void report_unanswered_handshakes(const Facts& facts, SilenceJudge& judge, Verdicts& out) {
  std::map<HostPair, std::vector<const Connection*>> failed;
  for (const Connection& connection : facts.transport.connections) {
    const std::optional<UnansweredMessage> message = unanswered_message(connection);
    const bool awaits_listener = !connection.replies && connection.receipt.frame != 0;
    if (message && !awaits_listener &&
        static_cast<double>(message->tries.count) > out.threshold("min_retries")) {
      failed[message->hosts].push_back(&connection);
    }
  }
  for (const auto& [hosts, connections] : failed) {
    const Connection& first = *connections.front();
    const Sightings& tries = first.replies ? first.replies : first.requests;
    const char* message = first.replies ? "REP" : first.lookup ? "SIDR_REQ" : "REQ";
    Finding finding = out.about(hosts.first, hosts.second);
    finding.variant = "cm";
    finding.cite(tries);
    finding.time_lost = tries.span.duration();
    const Nanos interval = tries.span.duration() / std::max<Nanos>(tries.count - 1, 1);
    finding.summary =
        fmt::format("A CM {}{} was sent {} times, every {}, {}, and never answered.", message,
                    first.port ? fmt::format(" for port {}", *first.port) : "",
                    grouped(tries.count), human_duration(interval), out.when(tries.span));
    if (connections.size() > 1)
      finding.summary +=
          fmt::format(" {} fared the same.", counted(connections.size() - 1, "other connection"));
    finding.evidence = {{"cm_message", message},
                        {"connections", connections.size()},
                        {"retries", tries.count - 1},
                        {"retry_interval_s", to_seconds(interval)},
                        {"answered_before", false}};
    if (first.replies) {
      give_reason(facts, finding,
                  {"return-path",
                   "The REQ arrived, so the way back to the client is blocked, or the client has "
                   "gone.",
                   ""},
                  out);
    } else {
      give_reason(facts, finding, judge.reason_for(Unanswered::of(first)), out);
    }
    if (first.replies.count > 1 && first.requests.count <= 1) {
      finding.counters = {out.counter(CounterId::cm_reply_retries, first.server)};
    } else if (first.requests.count > 1) {
      finding.counters = {
          out.counter(first.lookup ? CounterId::cm_lookup_retries : CounterId::cm_request_retries,
                      first.client)};
    }
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule no_response{
    .id = "no-response",
    .severity = Severity::error,
    .meaning = "Requests are retried and never answered.",
    .details =
        "This is what ends a job with \"transport retry counter exceeded\" (completion status 12). "
        "The finding tells a peer that never answered from one that stopped. It gives the reason "
        "that the capture shows: bad CRCs, an ICMP error, a stale or invalid MAC, unanswered ARP, "
        "another VLAN, the TTL, addresses that cannot be routed, the P_Key or the packet size. "
        "Otherwise it lists the candidates. Requests that have not been retried are "
        "`unanswered-requests`. Where nothing from the peer is visible, one more retry is needed.",
    .advice =
        "Check that the peer is up, that both ends use a routable RoCEv2 GID, and that UDP port "
        "4791 passes in both directions. rping or ibv_rc_pingpong between the two hosts tests the "
        "path.",
    .blame =
        "Either {1} or the path to it; this capture cannot tell which. A capture at {1} would show "
        "whether the requests arrive.",
    .grouping = {.by = Grouping::By::silence,
                 .what = "Requests were retried and never answered",
                 .sums = {"packets_waiting", "retransmitted_packets", "packets_lost",
                          "connections"}},
    .thresholds = {{"min_retries", 2, "Retries of one request."},
                   {"min_streams", 3,
                    "One retry is enough once this many QPs lose a peer together."}},
    .explains = {"ack-timeout", "unanswered-requests", "storage-stall", "job-hang"},
    .reads = topic::streams | topic::stalls | topic::handshakes,
    .checklist = {{CheckLine::port_open, 0, CheckRole::fails_as_note}},
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      SilenceContext context{
          facts, {facts, out}, longest_round_trips(facts), reads_stuck_on_size(facts)};
      const bool one_retry_counts = out.threshold("min_retries") <= 1;
      for (const StallGroup& group :
           stall_groups(facts, false, one_retry_counts ? 1 : out.threshold("min_streams")))
        report_silent_peer(context, group, out);
      report_unanswered_handshakes(facts, context.judge, out);
    }};

}  // namespace rdmascope::rules
