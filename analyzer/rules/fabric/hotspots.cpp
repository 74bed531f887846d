#include "rules/fabric/hotspots.h"

#include <algorithm>
#include <map>
#include <set>

#include "rules/fabric/wording.h"

namespace rdmascope {
namespace rules {
extern const Rule congestion_hotspot;
}
namespace {

/// The most of one receiver's flows that ran at one moment.
std::vector<BulkFlow> flows_at_peak(std::span<const BulkFlow> flows) {
  std::vector<std::pair<Nanos, bool>> edges;
  edges.reserve(2 * flows.size());
  for (const BulkFlow& flow : flows) {
    edges.emplace_back(flow.span.first.time, false);
    edges.emplace_back(flow.span.first.time + flow.span.duration(), true);
  }
  std::sort(edges.begin(), edges.end());
  int running = 0;
  int most = 0;
  Nanos peak = 0;
  for (const auto& [time, ends] : edges) {
    running += ends ? -1 : 1;
    if (running > most) peak = time;
    most = std::max(most, running);
  }
  std::vector<BulkFlow> together;
  for (const BulkFlow& flow : flows) {
    if (flow.span.first.time <= peak && peak - flow.span.first.time <= flow.span.duration())
      together.push_back(flow);
  }
  return together;
}

std::size_t signalled_flows(const Incast& incast) {
  return std::ranges::count_if(incast.flows,
                               [](const BulkFlow& flow) { return bool{flow.signals}; });
}

/// The last queue before a receiver marks all its senders alike.
bool is_marked_incast(const Incast& incast) {
  constexpr std::uint64_t least_signals = 10;
  return incast.signals() >= least_signals &&
         4 * signalled_flows(incast) >= 3 * incast.flows.size();
}

/// Notes the pauses of each switch on the one receiver that has far more senders there than any
/// other.
void note_paused_incasts(const Facts& facts, std::size_t least_senders,
                         std::map<Address, Incast>& incasts) {
  for (const Pauses& pauses : facts.fabric.pauses) {
    if (!pauses.holds_data()) continue;
    std::map<Address, std::set<Address>> senders;
    for (const ClassTraffic* traffic : traffic_held_by(pauses, facts))
      senders[traffic->dst].insert(traffic->src);
    std::vector<std::pair<std::size_t, Address>> ranked;
    ranked.reserve(senders.size());
    for (const auto& [receiver, hosts] : senders) ranked.emplace_back(hosts.size(), receiver);
    std::sort(ranked.rbegin(), ranked.rend());
    const auto& [count, receiver] = ranked.front();
    const auto found = incasts.find(receiver);
    if (found == incasts.end() || count < least_senders ||
        (ranked.size() > 1 && 2 * ranked[1].first > count))
      continue;
    Incast& incast = found->second;
    const Nanos paused =
        pauses.history.paused_between(incast.span.first.time, incast.span.last.time);
    // A host that pauses is slow itself, however many send to it.
    if (paused >= incast.span.duration() / 10 && !host_behind(pauses.sender, facts))
      incast.paused = std::max(incast.paused, paused);
  }
}

/// The speed of the link that it fills; 0 if it fills none.
double filled_capacity(const Incast& incast, const Facts& facts, const Policy& policy) {
  const TrafficList traffic = incast.traffic();
  if (incast.span.duration() < millisecond) return 0;
  const double rate = wire_rate(traffic);
  const auto fills = [&](double speed) { return rate >= 0.9 * speed && rate <= 1.05 * speed; };
  if (const double stated = stated_link_speed(*traffic[0], facts, policy); stated != 0)
    return fills(stated) ? stated : 0;
  if (traffic[0]->carrier == Carrier::infiniband) return 0;
  for (const double speed : {10e9, 25e9, 40e9, 50e9, 100e9, 200e9, 400e9, 800e9}) {
    if (fills(speed) && facts.fabric.peak_rate <= 1.05 * speed) return speed;
  }
  return 0;
}

}  // namespace

TrafficList Incast::traffic() const {
  TrafficList all;
  for (const BulkFlow& flow : flows)
    all.insert(all.end(), flow.classes.begin(), flow.classes.end());
  return all;
}

std::uint64_t Incast::bytes() const {
  std::uint64_t sum = 0;
  for (const BulkFlow& flow : flows) sum += flow.bytes;
  return sum;
}

std::uint64_t Incast::signals() const {
  std::uint64_t sum = 0;
  for (const BulkFlow& flow : flows) sum += flow.signals.count;
  return sum;
}

double stated_link_speed(const ClassTraffic& traffic, const Facts& facts, const Policy& policy) {
  const auto& interfaces = facts.capture.interfaces;
  if (policy.link_speed != 0 || traffic.interface >= interfaces.size())
    return static_cast<double>(policy.link_speed);
  return static_cast<double>(interfaces[traffic.interface].speed);
}

double wire_rate(const TrafficList& group) {
  // The FCS, the preamble and the gap between frames.
  constexpr std::uint64_t framing = 24;
  Span span;
  std::uint64_t bytes = 0;
  for (const ClassTraffic* traffic : group) {
    span.include(traffic->span);
    bytes +=
        traffic->bytes + (traffic->carrier == Carrier::infiniband ? 0 : framing * traffic->packets);
  }
  return span.duration() > 0 ? 8 * static_cast<double>(bytes) / to_seconds(span.duration()) : 0;
}

std::vector<BulkFlow> bulk_flows(const Facts& facts) {
  constexpr std::uint64_t least_bytes = 32'000;
  constexpr std::uint64_t least_mean_size = 300;
  std::map<HostPair, BulkFlow> by_receiver;
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo != Cargo::data || traffic.bytes < least_mean_size * traffic.packets) continue;
    BulkFlow& flow =
        by_receiver.try_emplace({traffic.dst, traffic.src}, BulkFlow{traffic.src, traffic.dst})
            .first->second;
    flow.classes.push_back(&traffic);
    flow.span.include(traffic.span);
    flow.bytes += traffic.bytes;
  }
  for (const CongestedPair& pair : facts.fabric.congested_pairs) {
    const auto flow = by_receiver.find({pair.dst, pair.src});
    if (flow != by_receiver.end() && pair.shows_marking())
      flow->second.signals = pair.marks ? pair.marks : pair.cnps;
  }
  std::vector<BulkFlow> flows;
  for (auto& entry : by_receiver) {
    if (entry.second.bytes >= least_bytes) flows.push_back(std::move(entry.second));
  }
  return flows;
}

std::vector<Incast> find_incasts(const Facts& facts, const Policy& policy) {
  const auto least_senders = static_cast<std::size_t>(
      std::clamp(threshold_under(policy, rules::congestion_hotspot, "min_senders"), 2.0, 1e9));
  const std::vector<BulkFlow> flows = bulk_flows(facts);
  std::map<Address, Incast> converging;
  for (auto first = flows.begin(), last = first; first != flows.end(); first = last) {
    while (last != flows.end() && last->dst == first->dst) ++last;
    Incast incast{first->dst, flows_at_peak({first, last})};
    for (const BulkFlow& flow : incast.flows) incast.span.include(flow.span);
    if (incast.flows.size() >= least_senders && incast.span.duration() > 0)
      converging.emplace(first->dst, std::move(incast));
  }
  note_paused_incasts(facts, least_senders, converging);

  std::vector<Incast> incasts;
  std::size_t other_flows = 0;
  std::size_t others_signalled = 0;
  for (auto& [receiver, incast] : converging) {
    if (is_marked_incast(incast)) {
      incast.sign = Incast::Sign::marks;
    } else if (incast.paused != 0) {
      incast.sign = Incast::Sign::pauses;
    } else if (incast.capacity = filled_capacity(incast, facts, policy); incast.capacity != 0) {
      incast.sign = Incast::Sign::full_link;
    } else {
      other_flows += incast.flows.size();
      others_signalled += signalled_flows(incast);
      continue;
    }
    incasts.push_back(std::move(incast));
  }
  const bool everywhere = (incasts.size() > 2 && 2 * incasts.size() > converging.size()) ||
                          4 * others_signalled > other_flows;
  if (everywhere) incasts.clear();
  return incasts;
}

}  // namespace rdmascope
