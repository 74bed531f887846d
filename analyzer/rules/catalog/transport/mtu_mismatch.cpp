#include <algorithm>
#include <bit>

#include "rules/icmp_wording.h"
#include "rules/loss_counters.h"
#include "rules/losses.h"
#include "rules/silence.h"
#include "wire/infiniband/bth.h"

namespace rdmascope::rules {
namespace {

bool is_mtu(std::uint32_t size) {
  return std::has_single_bit(size) && size >= smallest_mtu && size <= largest_mtu;
}

void report_black_hole(const Facts& facts, const StallGroup& group, Verdicts& out) {
  const std::uint32_t passes =
      facts.transport.host_pairs.at({group.src, group.dst}).largest_answered;
  const Stall& stall = *group.worst;
  const auto icmp = facts.census.icmp_errors.find({group.src, group.dst});
  const bool told =
      icmp != facts.census.icmp_errors.end() && icmp->second.kind == IcmpError::Kind::too_big;
  if (stall.retries.count < 2 || (!told && !only_large_packets_fail(facts, group))) return;
  Finding finding = finding_about(group, out);
  finding.summary = fmt::format(
      "A packet with {} bytes of payload was retried {} times {} and never acknowledged",
      grouped(stall.stuck_size), grouped(stall.retries.count), out.when(stall.span));
  finding.summary += told ? fmt::format(", and drew an {}.", icmp_text(icmp->second, out))
                          : fmt::format(
                                ", while those of up to {} bytes got through: a link on the path "
                                "has a smaller MTU than the hosts.",
                                grouped(passes));
  finding.evidence["unanswered_size"] = stall.stuck_size;
  finding.evidence["largest_answered_size"] = passes;
  finding.counters = timeout_counters(group.src, out);
  out.add(std::move(finding));
}

void report_lost_responses(const Facts& facts, const HostPair& hosts,
                           const std::vector<const Backlog*>& backlogs, Verdicts& out) {
  std::vector<StreamId> streams;
  streams.reserve(backlogs.size());
  for (const Backlog* backlog : backlogs) streams.push_back(backlog->stream);
  Finding finding = out.about(hosts.first, hosts.second, streams);
  const Backlog& first = *backlogs.front();
  if (!first.stuck_read) return;
  const StuckRead& read = *first.stuck_read;
  finding.cite(read.repeats);
  finding.time_lost = read.repeats.span.duration();
  finding.summary = fmt::format(
      "A READ was repeated {} times {}. Its responses, with {}{} bytes of payload, {}, while "
      "smaller packets do: a link from {} to {} has a smaller MTU than the hosts.",
      grouped(read.repeats.count), out.when(read.repeats.span), read.size_known ? "" : "up to ",
      grouped(read.response_size),
      read.responses_pass_tap ? "pass the capture point but do not arrive" : "never arrive",
      out.host(hosts.second), out.host(hosts.first));
  const auto icmp = facts.census.icmp_errors.find({hosts.second, hosts.first});
  if (icmp != facts.census.icmp_errors.end() && icmp->second.kind == IcmpError::Kind::too_big) {
    finding.summary += fmt::format(" They drew an {}.", icmp_text(icmp->second, out));
  } else if (!read.size_known) {
    finding.confidence = Confidence::medium;
  }
  finding.evidence = {{"psn", read.psn},
                      {"retries", read.repeats.count},
                      {"unanswered_size", read.response_size},
                      {"lost", "read-responses"}};
  out.add(std::move(finding));
}

/// The path MTU that each host shows toward another, in its packets or else in a handshake.
std::map<HostPair, std::uint32_t> shown_mtus(const Facts& facts) {
  std::map<HostPair, std::uint32_t> mtus;
  for (const Stream& stream : facts.streams) {
    if (is_mtu(stream.sent_mtu)) mtus.try_emplace({stream.src, stream.dst}, stream.sent_mtu);
    if (is_mtu(stream.peer_mtu)) mtus.try_emplace({stream.dst, stream.src}, stream.peer_mtu);
  }
  for (const Connection& each : facts.transport.connections) {
    if (!each.established() || !is_mtu(each.mtu)) continue;
    mtus.try_emplace({each.client, each.server}, each.mtu);
    mtus.try_emplace({each.server, each.client}, each.mtu);
  }
  return mtus;
}

void report_differing_ends(const Facts& facts, Verdicts& out) {
  struct Ends {
    std::vector<StreamId> streams;
    Sightings signs;
    std::uint32_t own = 0;
    std::uint32_t peers = 0;
    std::uint32_t accepted = 0;
    /// The sender of a packet that drew a NAK.
    Address refused;
  };
  std::map<HostPair, Ends> mismatches;
  for (const Stream& stream : facts.streams) {
    if (!is_mtu(stream.sent_mtu) || !is_mtu(stream.peer_mtu) || stream.sent_mtu == stream.peer_mtu)
      continue;
    Ends& ends = mismatches[stream.sent_mtu > stream.peer_mtu ? HostPair{stream.src, stream.dst}
                                                              : HostPair{stream.dst, stream.src}];
    ends.streams.push_back(stream.id);
    ends.own = std::max(stream.sent_mtu, stream.peer_mtu);
    ends.peers = std::min(stream.sent_mtu, stream.peer_mtu);
  }
  // Separate connections may differ, so it takes a refusal to show that the two ends of one do.
  const auto mtus =
      facts.transport.fatal_naks.empty() ? std::map<HostPair, std::uint32_t>{} : shown_mtus(facts);
  for (const FatalNak& nak : facts.transport.fatal_naks) {
    const auto peers = mtus.find({nak.responder, nak.requester});
    if (nak.code == 1 && nak.full_sized && is_mtu(nak.packet_size) && peers != mtus.end() &&
        peers->second != nak.packet_size && nak.largest_answered < nak.packet_size) {
      Ends& ends =
          mismatches[nak.packet_size > peers->second ? HostPair{nak.requester, nak.responder}
                                                     : HostPair{nak.responder, nak.requester}];
      ends.streams.push_back(nak.stream);
      ends.signs.add(nak.moment);
      ends.own = std::max(nak.packet_size, peers->second);
      ends.peers = std::min(nak.packet_size, peers->second);
      ends.refused = nak.requester;
      continue;
    }
    // An overlong SEND draws the same NAK, so only a WRITE points to the MTU.
    const bool first_large_write = nak.code == 1 && nak.full_sized && nak.request &&
                                   nak.request->verb == Verb::write &&
                                   nak.packet_size > smallest_mtu && nak.largest_answered != 0 &&
                                   nak.largest_answered <= nak.packet_size / 2;
    if (!first_large_write) continue;
    Ends& ends = mismatches[{nak.requester, nak.responder}];
    ends.streams.push_back(nak.stream);
    if (ends.peers != 0) continue;
    ends.signs.add(nak.request->moment);
    ends.signs.add(nak.moment);
    ends.own = nak.packet_size;
    ends.accepted = nak.largest_answered;
    ends.refused = nak.requester;
  }
  for (const auto& [hosts, ends] : mismatches) {
    Finding finding = out.about(hosts.first, hosts.second, ends.streams);
    finding.variant = "ends-differ";
    finding.blame = fmt::format(
        "The QP settings of {} or of {}, and not the network. No capture shows which MTU was "
        "meant.",
        out.host(hosts.first), out.host(hosts.second));
    finding.cite(ends.signs);
    finding.evidence = {{"sender_mtu", ends.own}};
    if (ends.peers != 0) {
      for (const StreamId id : finding.streams) finding.span.include(facts.streams[id].span);
      finding.summary = fmt::format(
          "The two ends use different path MTUs: {} uses {} bytes, and {} uses {}.",
          out.host(hosts.first), grouped(ends.own), out.host(hosts.second), grouped(ends.peers));
      if (ends.signs) {
        finding.summary +=
            fmt::format(" {} refused as an invalid request.",
                        counted(ends.signs.count, "First packet was", "First packets were"));
      }
      finding.evidence["receiver_mtu"] = ends.peers;
    } else {
      finding.summary = fmt::format(
          "The first packet of the sender's full path MTU, {} bytes, was refused as an invalid "
          "request {}, after those of up to {} bytes were accepted: the receiver's QP probably has "
          "a smaller path MTU.",
          grouped(ends.own), out.when(ends.signs.span.last), grouped(ends.accepted));
      finding.confidence = Confidence::medium;
      finding.evidence["largest_answered_size"] = ends.accepted;
    }
    finding.advice =
        "Give both QPs the same path_mtu, no larger than the smaller active_mtu that ibv_devinfo "
        "shows on the two hosts.";
    if (ends.signs) finding.counters = {out.counter(CounterId::invalid_request_naks, ends.refused)};
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule mtu_mismatch{
    .id = "mtu-mismatch",
    .severity = Severity::error,
    .meaning = "Only large packets fail, or the two ends use different path MTUs.",
    .details =
        "A link with a small MTU drops large packets silently, so a job connects and then hangs on "
        "its first large message, or on the responses to its first large READ. Only First and "
        "Middle packets reveal a path MTU. A path MTU of "
        "1,024 at both ends is legal, and so are separate connections that differ and work.",
    .advice =
        "Set the same MTU on both hosts and on every switch port between them: at least 4,200 for "
        "a path MTU of 4,096. ping -M do -s 4172 PEER tests it.",
    .blame =
        "A link between {0} and {1}, or the port of either, whose MTU is too small. Captures along "
        "the path, compared with `rdmascope path`, would show which.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"packets_waiting", "retransmitted_packets"}},
    .explains = {"no-response", "unanswered-requests", "fatal-nak", "packet-loss",
                 "retransmission-storm", "job-hang"},
    .reads = topic::transport,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      const auto reads = reads_stuck_on_size(facts);
      for (const auto& [hosts, backlogs] : reads)
        report_lost_responses(facts, hosts, backlogs, out);
      for (const StallGroup& group : stall_groups(facts, false)) {
        if (!reads.contains({group.src, group.dst})) report_black_hole(facts, group, out);
      }
      report_differing_ends(facts, out);
    }};

}  // namespace rdmascope::rules
