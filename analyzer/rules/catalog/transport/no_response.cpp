#include "rules/icmp_wording.h"
#include "rules/loss_counters.h"
#include "rules/losses.h"
#include "rules/manager_conduct.h"
#include "wire/decode.h"

namespace rdmascope::rules {
namespace {

struct Reason {
  const char* key;
  std::string words;
  std::string advice;
  /// Otherwise the advice on InfiniBand is to check the subnet.
  bool holds_on_infiniband = false;
};

/// What is known of the packets that go unanswered.
struct Unanswered {
  Address src;
  Address dst;
  Carrier carrier;
  std::uint8_t ttl;
  std::uint16_t pkey;
  bool answered_before;
  Moment since;
};

Reason likely_reason(const Facts& facts, const Unanswered& sent) {
  const Census& census = facts.census;
  if (const auto icmp = census.icmp_errors.find({sent.src, sent.dst});
      icmp != census.icmp_errors.end()) {
    return {
        "icmp-error", fmt::format("They drew an {}.", icmp_text(icmp->second)),
        "Check the route, the MTU and the packet filters on the device that sent the ICMP error."};
  }
  const auto other = census.other_traffic.find({sent.dst, sent.src});
  const bool other_traffic = other != census.other_traffic.end();
  if (sent.answered_before) {
    const bool alive = other_traffic && other->second.frame > sent.since.frame;
    return {"stopped",
            alive ? "The peer still sends other traffic, so its process or QP ended, or the path "
                    "stopped passing RDMA."
                  : "The peer, its process or the path to it went away.",
            "Look in the peer's logs for an exit or a QP error at that time, then for a link that "
            "went down. A longer timeout helps only if the path comes back."};
  }
  if (sent.carrier != Carrier::infiniband && sent.ttl == 1) {
    return {"ttl-1", "They have a TTL of 1, so they cannot cross a router.",
            "Set the address handle's hop_limit to 64 or more."};
  }
  if (sent.carrier == Carrier::roce_v1 || sent.src.is_link_local() || sent.dst.is_link_local()) {
    const bool v1 = sent.carrier == Carrier::roce_v1;
    return {v1 ? "roce-v1" : "link-local",
            fmt::format("They use {}, which cannot cross a router.",
                        v1 ? "RoCEv1" : "link-local addresses"),
            "Choose a RoCEv2 GID with a routable address: show_gids, then NCCL_IB_GID_INDEX, or "
            "cma_roce_mode -m 2."};
  }
  if (sent.pkey != 0xffff && sent.pkey != 0) {
    return {"pkey",
            fmt::format(
                "They carry P_Key {:#06x}, and a port outside that partition drops them silently.",
                sent.pkey),
            "Compare the P_Key tables of both ports (/sys/class/infiniband/*/ports/*/pkeys); one "
            "must be a full member.",
            true};
  }
  if (sent.carrier == Carrier::roce_v2 && other_traffic &&
      !facts.transport.sees(sent.dst, sent.src)) {
    return {"udp-4791-filtered",
            fmt::format(
                "Other traffic from the peer gets through, so UDP port {} is probably filtered.",
                roce_port),
            "Allow UDP port 4791 in both directions in every ACL, firewall and security group on "
            "the path."};
  }
  if (facts.transport.sees(sent.dst, sent.src)) {
    return {"qp-not-ready",
            "The peer does send other RDMA packets, so this QP may not exist or be ready there, or "
            "this class or packet size is dropped.",
            "Check that the peer's QP reached RTR with the right numbers, and that the path passes "
            "this class and MTU."};
  }
  return {"unknown",
          "Nothing at all from the peer is in the capture: it is down or unreachable, or RDMA is "
          "filtered on the way.",
          ""};
}

/// Says what the subnet manager did about an InfiniBand path that never came back.
void explain_failed_failover(const Facts& facts, const Reason& reason, Finding& finding) {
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

void give_reason(const Facts& facts, Finding& finding, const Reason& reason) {
  finding.summary += " " + reason.words;
  finding.advice = reason.advice;
  finding.evidence["likely_reason"] = reason.key;
  if (finding.hosts.front().is_lid()) explain_failed_failover(facts, reason, finding);
}

void report_silent_peer(const Facts& facts, const StallGroup& group, Verdicts& out) {
  const Stall& stall = *group.worst;
  const Stream& stream = facts.streams[stall.stream];
  const bool return_path_seen = facts.transport.sees(group.dst, group.src) ||
                                facts.census.other_traffic.contains({group.dst, group.src});
  // Where the ACKs could be out of sight or merely lost, the last retry may have worked.
  const bool doubtful = !return_path_seen || stall.answers_pass_tap || stream.ambiguous;
  const double needed = out.threshold("min_retries") + (doubtful ? 1 : 0);
  if (static_cast<double>(stall.retries.count) < needed) return;
  const bool one_way = stall.answered_before && stream.response_packets == 0 && !stream.ambiguous &&
                       !return_path_seen;
  if (one_way && stall.retries.count < 7) {
    out.inconclusive(fmt::format("a stream ends with retries, but {}", one_way_reason));
    return;
  }

  Finding finding = finding_about(group, out);
  finding.evidence["answered_before"] = stall.answered_before;
  if (group.src.is_lid()) finding.evidence["packets_lost"] = group.packets_waiting;
  finding.summary = fmt::format("PSN {} was retried {} times, every {}, {}", stall.psn,
                                grouped(stall.retries.count), human_duration(stall.interval),
                                out.when(stall.span));
  if (stall.answers_pass_tap) {
    finding.summary += ".";
    give_reason(facts, finding,
                {"return-path",
                 "The requests arrive and their ACKs pass this tap, but do not reach the sender: "
                 "the return path is blocked.",
                 "Check the route, the packet filters (UDP 4791) and the ACKs' traffic class from "
                 "the receiver back to the sender."});
  } else if (only_large_packets_fail(facts, group)) {
    finding.summary += ".";
    give_reason(facts, finding,
                {"mtu", "Only smaller packets were ever answered.",
                 "Set the same MTU on every link of the path."});
  } else {
    finding.summary += stall.answered_before
                           ? ". The peer had answered until then, and never did again."
                           : ", and never answered.";
    give_reason(facts, finding,
                likely_reason(facts, {group.src, group.dst, stream.carrier, stream.ttl, stream.pkey,
                                      stall.answered_before, stall.retries.span.first}));
  }
  if (!return_path_seen) finding.confidence = Confidence::medium;
  finding.counters = timeout_counters(group.src, out);
  out.add(std::move(finding));
}

void report_unanswered_handshakes(const Facts& facts, Verdicts& out) {
  std::map<HostPair, std::vector<const Connection*>> failed;
  for (const Connection& connection : facts.transport.connections) {
    const bool reply_ignored = connection.replies && !connection.lookup;
    const Sightings& tries = reply_ignored ? connection.replies : connection.requests;
    const bool ended = connection.ready.frame != 0 || connection.disconnected.frame != 0 ||
                       connection.client_stream != no_stream ||
                       (connection.lookup && connection.replies) ||
                       (connection.rejected.frame != 0 && !connection.timed_out());
    if (ended || (!reply_ignored && connection.receipt.frame != 0) ||
        static_cast<double>(tries.count) <= out.threshold("min_retries"))
      continue;
    failed[reply_ignored ? HostPair{connection.server, connection.client}
                         : HostPair{connection.client, connection.server}]
        .push_back(&connection);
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
      give_reason(
          facts, finding,
          {"return-path", "The REQ arrived, so the way back to the client is blocked.", ""});
    } else {
      give_reason(facts, finding,
                  likely_reason(facts, {hosts.first, hosts.second, first.carrier, first.ttl,
                                        first.pkey, false, tries.span.first}));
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
        "The finding tells a peer that never answered from one that stopped, and names a likely "
        "reason. Requests that are merely unanswered when the capture ends do not count. Where "
        "nothing from the peer is visible, one more retry is needed.",
    .advice =
        "Check that the peer is up, that both ends use a routable RoCEv2 GID, and that UDP port "
        "4791 passes in both directions. rping or ibv_rc_pingpong between the two hosts tests the "
        "path.",
    .thresholds = {{"min_retries", 2, "Retries of one request."}},
    .explains = {"ack-timeout"},
    .reads = topic::streams | topic::stalls | topic::handshakes,
    .checklist = {{CheckLine::port_open, 0, CheckRole::fails_as_note}},
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      const bool one_retry_counts = out.threshold("min_retries") <= 1;
      for (const StallGroup& group :
           one_retry_counts ? stall_groups(facts, false, 1) : stall_groups(facts, false))
        report_silent_peer(facts, group, out);
      report_unanswered_handshakes(facts, out);
    }};

}  // namespace rdmascope::rules
