// What a capture holds and can show, and the grounds for saying that nothing is wrong.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "base/text.h"
#include "report/sections/sections.h"
#include "report/tables.h"
#include "rules/fabric/wording.h"
#include "rules/unfollowed.h"

namespace rdmascope {
namespace {

std::string contents_line(const Facts& facts) {
  const Census& census = facts.census;
  const Totals& totals = facts.totals;
  std::vector<std::string> parts;
  const auto part = [&](std::uint64_t count, std::string_view noun) {
    if (count != 0) parts.push_back(counted(count, noun));
  };
  part(census.carriers[static_cast<int>(Carrier::roce_v2)], "RoCEv2 packet");
  part(census.carriers[static_cast<int>(Carrier::roce_v1)], "RoCEv1 packet");
  part(census.carriers[static_cast<int>(Carrier::infiniband)], "InfiniBand packet");
  part(census.count(PacketKind::trimmed_rdma), "trimmed RoCEv2 packet");
  part(census.count(PacketKind::mrc), "MRC packet");
  part(census.count(PacketKind::uet), "Ultra Ethernet packet");
  part(census.count(PacketKind::sflow), "sFlow datagram");
  part(totals.duplicated_packets, "duplicate");
  part(totals.iwarp_fpdus, "iWARP FPDU");
  part(totals.pfc_frames, "PFC frame");
  part(totals.pause_frames, "PAUSE frame");
  part(census.count(PacketKind::lldp), "LLDP frame");
  if (totals.frames == 0) return "No frames.";
  std::string line =
      fmt::format("{} over {} from {}", counted(totals.frames, "frame"),
                  human_duration(census.span.duration()), utc_time(census.span.first.time));
  if (!parts.empty()) line += ": " + listed(parts, parts.size());
  if (!facts.streams.empty())
    line += ", in " + counted(facts.streams.size() + facts.streams_not_listed, "stream");
  if (facts.streams_not_listed != 0)
    line += fmt::format(" ({} of them not listed)", grouped(facts.streams_not_listed));
  return line + ".";
}

std::string pairing_line(const Facts& facts) {
  std::uint64_t reliable = 0;
  std::uint64_t answered = 0;
  std::uint64_t ambiguous = 0;
  for (const Stream& stream : facts.streams) {
    if (stream.transport != Transport::rc && stream.transport != Transport::xrc) continue;
    ++reliable;
    answered += stream.response_packets != 0 ? 1 : 0;
    ambiguous += stream.ambiguous ? 1 : 0;
  }
  if (reliable == 0) return {};
  if (facts.streams_not_listed != 0) {
    return fmt::format("Responses are paired with {} of {}.", grouped(answered),
                       counted(reliable, "listed reliable stream"));
  }
  if (answered == reliable)
    return "Both directions are visible, so loss can be told from capture drops.";
  if (answered + ambiguous == 0)
    return "No request is answered in the capture, so NAKs and round trips cannot be seen.";
  std::string line = fmt::format("Responses are paired with {} of {}.", grouped(answered),
                                 counted(reliable, "reliable stream"));
  if (ambiguous != 0) {
    line += fmt::format(
        " For {} the pairing is ambiguous, since they share PSNs and ports: the totals hold, but "
        "their ACK latency is unknown.",
        grouped(ambiguous));
  }
  return line;
}

std::string integrity_line(const Facts& facts) {
  const Census& census = facts.census;
  if (census.cut_packets == 0 && !census.unreadable) return {};
  std::string line = census.cut_packets == 0
                         ? ""
                         : fmt::format("The capture cut {} short, so {} unchecked. ",
                                       counted(census.cut_packets, "packet"),
                                       census.cut_packets == 1 ? "its CRC is" : "their CRCs are");
  if (census.unreadable) {
    line += fmt::format("{} cut inside the transport headers; use a snap length of at least 128. ",
                        counted(census.unreadable.count, "packet is", "packets are"));
  }
  line.pop_back();
  return line;
}

std::string clock_line(const Facts& facts) {
  Nanos resolution = 0;
  for (const CaptureInterface& interface : facts.capture.interfaces)
    resolution = std::max(resolution, interface.time_resolution);
  std::string line = resolution > microsecond ? fmt::format("Timestamps are only good to {}.",
                                                            human_duration(resolution))
                                              : "";
  if (facts.census.backward_steps == 0) return line;
  return line + fmt::format("{}The clock steps back {}; frames are taken in file order.",
                            line.empty() ? "" : " ", counted(facts.census.backward_steps, "time"));
}

std::string untracked_line(const Totals& totals) {
  std::vector<std::string> parts;
  if (totals.rd_or_dc_packets != 0)
    parts.push_back(counted(totals.rd_or_dc_packets, "packet") +
                    " with RD opcodes (as NVIDIA's DC transport uses)");
  if (totals.unknown_opcodes != 0)
    parts.push_back(counted(totals.unknown_opcodes, "packet") + " with unknown opcodes");
  return parts.empty() ? "" : fmt::format("Counted, but not checked for loss: {}.", listed(parts));
}

/// A larger share has a finding, and bears on the health.
std::string undecoded_line(const Facts& facts) {
  const UndecodedFrames undecoded = undecoded_frames(facts);
  const bool is_small = !is_telling_share(undecoded.frames.count, facts.totals.frames);
  return !facts.census.undecoded.empty() && is_small ? undecoded.sentence(facts.totals.frames) : "";
}

/// Where packets were lost on a priority that is paused, whether its sender obeys is the first
/// question.
std::string obedience_line(const Facts& facts, const HostNames& names) {
  for (const Pauses& pauses : facts.fabric.pauses) {
    const Nanos stop = pauses.slowest_stop;
    const TrafficList held = traffic_held_by(pauses, facts);
    const auto loses = [&](auto* traffic) { return !losses_on(*traffic, facts).empty(); };
    if (stop == 0 || stop > headroom_steps[0] || pauses.longest.duration() < 4 * stop ||
        std::none_of(held.begin(), held.end(), loses))
      continue;
    return fmt::format(
        "The sender obeys the {} from {} within {}, so an ignored pause on this link is not why "
        "packets were lost.",
        counted(pauses.stretches, "pause"), device_text(pauses.sender, facts, names),
        human_duration(stop));
  }
  return {};
}

/// CNPs beside loss are easily taken for proof that ECN is at work.
std::string unmarked_loss_line(const Facts& facts) {
  std::uint64_t cnps = 0;
  for (const CongestedPair& pair : facts.fabric.congested_pairs) {
    if (pair.cnps && !pair.naks_explain_cnps()) return {};
    cnps += pair.cnps.count;
  }
  if (cnps == 0 || facts.totals.ce_packets != 0) return {};
  const auto& classes = facts.fabric.classes;
  const bool best_effort = std::none_of(classes.begin(), classes.end(), [](const auto& traffic) {
    return traffic.cargo == Cargo::data && traffic.priority.value != 0;
  });
  return fmt::format(
      "{} is marked CE here. Some NICs send a CNP with each NAK, so the {} not show that ECN "
      "works.",
      best_effort ? "The data travels in the default class, priority 0, and no packet"
                  : "No packet",
      counted(cnps, "CNP does", "CNPs do"));
}

/// For a capture that goes on long after its last request: a sentence with a leading space.
std::string silence_after(const Facts& facts, const HostNames& names) {
  const Stream& last = *std::max_element(
      facts.streams.begin(), facts.streams.end(),
      [](const Stream& a, const Stream& b) { return a.span.last.time < b.span.last.time; });
  const Span& capture = facts.census.span;
  const Nanos quiet = capture.last.time - last.span.last.time;
  if (quiet < second || quiet < capture.duration() / 2) return {};
  const auto last_other = [&](const Address& src, const Address& dst) {
    const auto found = facts.census.other_traffic.find({src, dst});
    return found != facts.census.other_traffic.end() ? found->second.span.last.time : 0;
  };
  std::string text =
      fmt::format(" No request follows in the last {} of the capture.", human_duration(quiet));
  for (const auto& [host, peer] : {HostPair{last.src, last.dst}, HostPair{last.dst, last.src}}) {
    const Nanos spoke = last_other(host, peer);
    if (spoke == 0 || last_other(peer, host) - std::max(spoke, last.span.last.time) < second)
      continue;
    text += fmt::format(
        " {} also stopped sending other traffic to {}, which went on sending to it. If the job "
        "hangs, look at {} first.",
        names.label(host), names.label(peer), names.label(host));
  }
  return text;
}

std::string all_clear(const Facts& facts, const HostNames& names) {
  const Stream* busiest = nullptr;
  std::uint64_t messages = 0;
  const bool all_listed = facts.streams_not_listed == 0;
  bool all_answered = all_listed;
  std::uint64_t resent = 0;
  bool any_unreliable = false;
  for (const Stream& stream : facts.streams) {
    messages += stream.messages;
    resent += stream.retransmitted_packets;
    if (busiest == nullptr || stream.payload_bytes > busiest->payload_bytes) busiest = &stream;
    const bool reliable = stream.transport == Transport::rc || stream.transport == Transport::xrc;
    any_unreliable |= stream.transport == Transport::uc || stream.transport == Transport::ud;
    all_answered &= !reliable || stream.response_packets != 0 || stream.ambiguous;
  }
  const Totals& totals = facts.totals;
  if (busiest == nullptr ||
      totals.retransmitted_packets + totals.sequence_naks + totals.rnr_naks + totals.fatal_naks !=
          0)
    return {};

  std::string text =
      fmt::format("Nothing is wrong on the wire{}: {}{} passed{}",
                  all_answered ? "" : " as far as this capture shows",
                  all_listed ? "" : "at least ", counted(messages, "message"),
                  resent != 0 ? fmt::format(", though TCP resent {}", counted(resent, "segment"))
                  : is_all_iwarp(facts.streams) ? " with no resend"
                                                : " with no resend and no NAK");
  text += totals.icrc_good != 0 && totals.icrc_bad == 0
              ? fmt::format(", and {} right.", counted(totals.icrc_good, "ICRC is", "ICRCs are"))
              : ".";
  if (any_unreliable)
    text += " UC and UD are never acknowledged, so their delivery cannot be confirmed.";
  text += storage_all_clear(facts);
  text += silence_after(facts, names);
  const Nanos duration = busiest->span.duration();
  if (duration == 0 || busiest->ack_latency.samples == 0) return text;
  const TimeSpent& spent = busiest->time_spent;
  std::vector<std::string> figures{
      fmt::format("moved {} at {}", human_bytes(busiest->payload_bytes),
                  human_rate(busiest->goodput())),
      fmt::format("was answered in {} (median)", human_duration(busiest->ack_latency.median))};
  if (spent.paused != 0)
    figures.push_back(fmt::format("was paused {} of its time", percent(spent.paused, duration)));
  if (busiest->messages > 1)
    figures.push_back(fmt::format("sat idle {} of its time", percent(spent.idle, duration)));
  text += fmt::format(" The busiest stream {}.", listed(figures));
  // A stream also looks idle while its NIC paces it, or serves other QPs.
  const bool unhindered = facts.fabric.congested_pairs.empty() && spent.paused == 0;
  const auto busy = [](const Stream& each) { return to_seconds(each.time_spent.sending); };
  const double sending =
      std::transform_reduce(facts.streams.begin(), facts.streams.end(), 0.0, std::plus{}, busy);
  if (unhindered && busiest->messages > 1 && sending < to_seconds(duration) / 2)
    text +=
        " If the job is slow, look at the hosts or the application. Away from the sender, requests "
        "that never arrive look like idle time too.";
  if (busiest->carrier == Carrier::roce_v2 && busiest->goodput() > 1e9) {
    text +=
        " Pauses on other links, or a congestion control that needs no marks, could slow it "
        "without showing here.";
  }
  if (busiest->carrier == Carrier::infiniband)
    text += " A wait for link credits does not show in a capture: read port_xmit_wait.";
  return text;
}

}  // namespace

void add_overview(const Facts& facts, CaptureReport& report) {
  for (std::string& line :
       std::array{contents_line(facts), pairing_line(facts), integrity_line(facts),
                  clock_line(facts), untracked_line(facts.totals), undecoded_line(facts),
                  obedience_line(facts, report.names), unmarked_loss_line(facts)}) {
    if (!line.empty()) report.overview.push_back(std::move(line));
  }
  if (report.health() == Health::healthy) report.all_clear = all_clear(facts, report.names);
}

}  // namespace rdmascope
