#include "rules/fabric/holdups.h"

#include <algorithm>
#include <tuple>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope {
namespace {

/// Of the cases that reach a threshold, how many there are and which is the worst.
template <typename Case>
struct WorstCase {
  const Case* worst = nullptr;
  double share = 0;
  std::size_t count = 0;

  void offer(const Case& candidate, double its_share) {
    ++count;
    if (its_share <= share) return;
    worst = &candidate;
    share = its_share;
  }
  /// A sentence with a leading space, or empty.
  std::string others(std::string_view noun, std::string_view plural = {}) const {
    return count < 2 ? "" : fmt::format(" The same goes for {}.", counted(count - 1, noun, plural));
  }
};

std::string one_path_remark(const TrafficList& held, const Facts& facts) {
  constexpr std::size_t several = 4;
  const ClassTraffic& lead = *heaviest(held);
  if (lead.carrier != Carrier::roce_v2 || lead.streams.size() < several) return {};
  const std::uint16_t port = facts.streams[lead.streams[0]].src_port;
  for (const StreamId id : lead.streams) {
    if (facts.streams[id].src_port != port || facts.streams[id].src_port_varies) return {};
  }
  return fmt::format(
      " All {} of its QPs use UDP source port {} and so hash to one link, which may "
      "be why.",
      grouped(lead.streams.size()), port);
}

std::string paused_traffic(const Facts& facts, const HostNames& names) {
  WorstCase<Pauses> cases;
  for (const Pauses& pauses : facts.fabric.pauses) {
    if (!pauses.holds_data()) continue;
    // A pause that outlasts the data may be why no more came.
    Span active = pauses.requests.span;
    for (const ClassId id : pauses.classes) active.include(facts.fabric.classes[id].span);
    if (active.duration() == 0) continue;
    const Nanos paused = pauses.history.paused_between(active.first.time, active.last.time);
    const double share =
        std::max(to_seconds(paused) / to_seconds(active.duration()), pauses.paused_percent / 100);
    if (share >= holdup_share) cases.offer(pauses, share);
  }
  if (cases.worst == nullptr) return {};
  const Pauses& pauses = *cases.worst;
  const TrafficList held = traffic_held_by(pauses, facts);
  const ClassTraffic& lead = *heaviest(held);
  // The table of pauses gives the share of the whole capture.
  const bool beyond_table = 100 * cases.share >= pauses.paused_percent + 1;
  return fmt::format(
      "{} paused {} for {} of the time{} ({} in {}). That priority carries the data from {} to "
      "{}{}.{} The "
      "congestion lies at that device or beyond it.{}",
      device_text(pauses.sender, facts, names),
      pauses.priority == all_priorities ? "the whole link" : priority_text(pauses.priority),
      percent(cases.share, 1), beyond_table ? " that it was in use" : "",
      human_duration(pauses.paused), counted(pauses.stretches, "pause"), names.label(lead.src),
      names.label(lead.dst), held.size() > 1 ? ", among others" : "", one_path_remark(held, facts),
      cases.others("more port or priority", "more ports or priorities"));
}

std::string congested_traffic(const Facts& facts, const HostNames& names) {
  // A few marks are how ECN works at any load.
  constexpr std::uint64_t least_signals = 10;
  WorstCase<CongestedPair> cases;
  for (const CongestedPair& pair : facts.fabric.congested_pairs) {
    if (!pair.shows_marking() || pair.data.duration() == 0 ||
        std::max(pair.marks.count, pair.cnps.count) < least_signals)
      continue;
    const Nanos after =
        std::clamp<Nanos>(pair.data.last.time - pair.last_signal(), 0, signal_effect);
    const double share = to_seconds(pair.signalled_for + after) / to_seconds(pair.data.duration());
    if (share >= holdup_share) cases.offer(pair, std::min(share, 1.0));
  }
  if (cases.worst == nullptr) return {};
  const CongestedPair& pair = *cases.worst;
  std::vector<std::string> signals;
  if (pair.marks) signals.push_back(counted(pair.marks.count, "congestion mark"));
  if (pair.cnps) signals.push_back(counted(pair.cnps.count, "CNP"));
  return fmt::format("The data from {} to {} met congestion for {} of its time: {} drew {}.{}",
                     names.label(pair.src), names.label(pair.dst), percent(cases.share, 1),
                     counted(pair.data_packets, "packet"), listed(signals),
                     cases.others("more pair of hosts", "more pairs of hosts"));
}

/// The RDMA data that one host sends, or receives, past one interface.
struct HostLoad {
  Address host;
  bool sends = false;
  Span span;
  double bits = 0;
  /// Stated, or else 0.
  double link_speed = 0;

  double rate() const { return bits / to_seconds(span.duration()); }
  /// The stated speed, or else the slowest standard one that could carry it.
  double capacity() const {
    if (link_speed != 0) return link_speed;
    for (const double gigabits : {10, 25, 40, 50, 100, 200, 400}) {
      if (rate() <= 1.01e9 * gigabits) return 1e9 * gigabits;
    }
    return 800e9;
  }
};

std::string traffic_at_line_rate(const Facts& facts, const Policy& policy, const HostNames& names) {
  // The FCS, the preamble and the gap between frames.
  constexpr std::uint64_t ethernet_overhead = 24;
  constexpr double full = 0.9;
  const auto& interfaces = facts.capture.interfaces;
  absl::flat_hash_map<std::tuple<Address, bool, std::uint16_t>, std::size_t> places;
  std::vector<HostLoad> loads;
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo != Cargo::data) continue;
    const bool infiniband = traffic.carrier == Carrier::infiniband;
    std::uint64_t speed = policy.link_speed;
    if (speed == 0 && traffic.interface < interfaces.size())
      speed = interfaces[traffic.interface].speed;
    if (speed == 0 && infiniband) continue;
    for (const bool sends : {true, false}) {
      const Address& host = sends ? traffic.src : traffic.dst;
      const auto place = places.try_emplace({host, sends, traffic.interface}, loads.size());
      if (place.second) loads.push_back({host, sends, {}, 0, static_cast<double>(speed)});
      HostLoad& load = loads[place.first->second];
      load.span.include(traffic.span);
      load.bits += 8 * static_cast<double>(traffic.bytes +
                                           (infiniband ? 0 : ethernet_overhead * traffic.packets));
    }
  }
  WorstCase<HostLoad> cases;
  for (const HostLoad& load : loads) {
    // Any single message leaves at line rate.
    if (load.span.duration() < millisecond) continue;
    const double share = load.rate() / load.capacity();
    const bool link_is_faster =
        load.link_speed == 0 && facts.fabric.peak_rate > 1.05 * load.capacity();
    if (share >= full && share <= 1.05 && !link_is_faster) cases.offer(load, share);
  }
  if (cases.worst == nullptr) return {};
  const HostLoad& load = *cases.worst;
  return fmt::format("{} {} {} for {}, which fills {} {} link.{}", names.label(load.host),
                     load.sends ? "sent" : "received", human_rate(load.rate()),
                     human_duration(load.span.duration()), load.link_speed != 0 ? "the" : "a",
                     human_rate(load.capacity()),
                     load.link_speed != 0 ? "" : " If the link is faster, give --link-speed.");
}

}  // namespace

std::vector<std::string> holdups(const Facts& facts, const Policy& policy, const HostNames& names) {
  std::vector<std::string> texts{paused_traffic(facts, names), congested_traffic(facts, names),
                                 traffic_at_line_rate(facts, policy, names)};
  std::erase(texts, std::string{});
  return texts;
}

}  // namespace rdmascope
