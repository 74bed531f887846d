#include "rules/fabric/traffic.h"

#include <algorithm>
#include <set>

namespace rdmascope {
namespace {

bool is_loss(LossCause cause) {
  switch (cause) {
    case LossCause::lost_before_tap:
    case LossCause::lost_after_tap:
    case LossCause::lost_somewhere:
    case LossCause::response_lost_before_tap:
    case LossCause::response_lost_after_tap:
    case LossCause::unreliable_gap:
    case LossCause::timeout_data_lost:
      return true;
    default:
      return false;
  }
}

}  // namespace

const ClassTraffic* heaviest(const TrafficList& group) {
  const auto found = std::max_element(group.begin(), group.end(),
                                      [](auto* a, auto* b) { return a->bytes < b->bytes; });
  return found == group.end() ? nullptr : *found;
}

std::uint64_t packets_in(const TrafficList& group) {
  std::uint64_t packets = 0;
  for (const ClassTraffic* traffic : group) packets += traffic->packets;
  return packets;
}

TrafficList traffic_held_by(const Pauses& pauses, const Facts& facts) {
  TrafficList group;
  for (const ClassId id : pauses.classes) group.push_back(&facts.fabric.classes[id]);
  return group;
}

bool Conversation::is_light(const ClassTraffic& traffic) const {
  const auto small = [](const ClassTraffic& one) {
    return one.bytes < std::uint64_t{300} * one.packets;
  };
  return std::any_of(data.begin(), data.end(), [&](const ClassTraffic* other) {
    if (small(traffic) != small(*other)) return small(traffic);
    return traffic.bytes < other->bytes / 20;
  });
}

void for_each_conversation(const Facts& facts, const Policy& policy,
                           const std::function<void(const Conversation&)>& visit) {
  TrafficList group;
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo <= Cargo::cnp && traffic.carrier != Carrier::infiniband)
      group.push_back(&traffic);
  }
  const auto hosts = [](const ClassTraffic* traffic) {
    return std::minmax(traffic->src, traffic->dst);
  };
  std::stable_sort(group.begin(), group.end(),
                   [&](auto* a, auto* b) { return hosts(a) < hosts(b); });
  Conversation conversation;
  for (std::size_t i = 0; i < group.size(); ++i) {
    const ClassTraffic* traffic = group[i];
    (traffic->cargo == Cargo::data  ? conversation.data
     : traffic->cargo == Cargo::ack ? conversation.acks
                                    : conversation.cnps)
        .push_back(traffic);
    if (i + 1 < group.size() && hosts(group[i + 1]) == hosts(traffic)) continue;
    conversation.plan = policy.plan_for(traffic->src, traffic->dst);
    visit(conversation);
    for (TrafficList* list : {&conversation.data, &conversation.acks, &conversation.cnps})
      list->clear();
  }
}

std::vector<const Sightings*> losses_on(const ClassTraffic& traffic, const Facts& facts) {
  std::vector<const Sightings*> losses;
  const auto& all_losses = facts.transport.losses;
  for (const StreamId stream : traffic.streams) {
    const auto lossy =
        std::partition_point(all_losses.begin(), all_losses.end(),
                             [&](const StreamLosses& one) { return one.stream < stream; });
    if (lossy == all_losses.end() || lossy->stream != stream) continue;
    for (const auto& [cause, tally] : lossy->by_cause) {
      if (is_loss(cause) && tally.events) losses.push_back(&tally.events);
    }
  }
  const auto back = facts.transport.host_pairs.find({traffic.dst, traffic.src});
  if (back != facts.transport.host_pairs.end() && back->second.orphan_sequence_naks &&
      !back->second.orphan_rnr_naks) {
    losses.push_back(&back->second.orphan_sequence_naks);
  }
  return losses;
}

Nanos round_trip_of(std::span<const StreamId> streams, const Facts& facts,
                    Nanos LatencySummary::*measure) {
  Nanos slowest = 0;
  for (const StreamId id : streams)
    slowest = std::max(slowest, facts.streams[id].ack_latency.*measure);
  return std::min(slowest, 10 * second);
}

Nanos overlap(const Span& a, const Span& b) {
  return std::min(a.last.time, b.last.time) - std::max(a.first.time, b.first.time);
}

std::vector<const LldpSpeaker*> dcbx_speakers(std::uint16_t interface, const Facts& facts) {
  std::vector<const LldpSpeaker*> here;
  std::vector<const LldpSpeaker*> all;
  for (const LldpSpeaker& speaker : facts.fabric.speakers) {
    if (speaker.dcbx.empty()) continue;
    all.push_back(&speaker);
    if (speaker.interface == interface) here.push_back(&speaker);
  }
  return here.empty() ? all : here;
}

std::optional<unsigned> advertised_lossless(std::uint16_t interface, const Facts& facts) {
  // An end that is willing gives way, so alone it settles nothing.
  std::optional<unsigned> firm;
  std::optional<unsigned> willing;
  for (const LldpSpeaker* speaker : dcbx_speakers(interface, facts)) {
    const std::optional<DcbxPfc>& pfc = speaker->dcbx.pfc;
    if (pfc && !pfc->willing) firm = firm.value_or(0xff) & pfc->enabled;
    if (pfc && pfc->willing && pfc->enabled != 0) willing = willing.value_or(0) | pfc->enabled;
  }
  return firm ? firm : willing;
}

unsigned paused_priorities(const Facts& facts) {
  unsigned bits = 0;
  for (const Pauses& pauses : facts.fabric.pauses) {
    bits |= pauses.priority == all_priorities ? 0xff : 1U << pauses.priority;
  }
  return bits;
}

PausedLinks::PausedLinks(const Facts& facts) {
  std::set<std::uint16_t> with_traffic;
  for (const ClassTraffic& traffic : facts.fabric.classes) with_traffic.insert(traffic.interface);
  for (const Pauses& pauses : facts.fabric.pauses) {
    unsigned& bits = pauses.direction_known                    ? by_sender_[pauses.sender]
                     : with_traffic.contains(pauses.interface) ? by_interface_[pauses.interface]
                                                               : anywhere_;
    bits |= pauses.priority == all_priorities ? 0xff : 1U << pauses.priority;
  }
}

unsigned PausedLinks::priorities_on(const ClassTraffic& traffic) const {
  const auto bits = [](const auto& map, auto key) {
    const auto found = map.find(key);
    return found != map.end() ? found->second : 0U;
  };
  return bits(by_sender_, traffic.dst_mac) | bits(by_sender_, traffic.src_mac) |
         bits(by_interface_, traffic.interface) | anywhere_;
}

}  // namespace rdmascope
