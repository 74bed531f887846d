#include "facts/fabric_fold.h"

#include <algorithm>

#include "base/add_distinct.h"
#include "facts/held_links.h"

namespace rdmascope {
namespace {

void finish_congestion(FabricFacts& fabric, const Streams& streams) {
  const auto earlier = [](const auto& a, const auto& b) { return a.since.frame < b.since.frame; };
  std::stable_sort(fabric.congested_flows.begin(), fabric.congested_flows.end(), earlier);
  std::sort(fabric.congested_pairs.begin(), fabric.congested_pairs.end(),
            [](const auto& a, const auto& b) {
              return std::tie(a.since.frame, a.src) < std::tie(b.since.frame, b.src);
            });
  absl::flat_hash_map<HostPair, CongestedPair*> pairs;
  for (CongestedPair& pair : fabric.congested_pairs) pairs[{pair.src, pair.dst}] = &pair;
  const auto pair_of = [&](const Address& src, const Address& dst) {
    const auto found = pairs.find({src, dst});
    return found != pairs.end() ? found->second : nullptr;
  };

  for (CongestedFlow& flow : fabric.congested_flows) {
    if (streams.find(flow.stream) == nullptr) flow.stream = no_stream;
    CongestedPair* pair = pair_of(flow.src, flow.dst);
    if (pair != nullptr && flow.stream != no_stream) pair->streams.push_back(flow.stream);
  }
  for (const ClassTraffic& traffic : fabric.classes) {
    if (CongestedPair* pair = pair_of(traffic.src, traffic.dst);
        pair && traffic.cargo == Cargo::data) {
      pair->data.include(traffic.span);
      pair->data_packets += traffic.packets;
      pair->priorities |= 1U << traffic.priority.value;
      pair->ecn_capable |= traffic.ecn_capable;
      pair->sender_remote |= traffic.routed();
    }
    if (CongestedPair* pair = pair_of(traffic.dst, traffic.src);
        pair && traffic.cargo <= Cargo::cnp) {
      pair->return_traffic.include(traffic.span);
      pair->return_naks += traffic.sequence_naks;
      pair->receiver_remote |= traffic.routed();
      pair->born_marked |= traffic.cargo == Cargo::ack && traffic.always_marked();
    }
  }
  for (CongestedPair& pair : fabric.congested_pairs)
    pair.born_marked = pair.born_marked && pair.marks.count >= pair.data_packets;
}

/// Moves the time for which a stream's data was paused out of its idle and sending time.
void share_out_pauses(const FabricFacts& fabric, Streams& streams) {
  // Where several devices may have paused a stream, their pauses may overlap, so the most counts.
  absl::flat_hash_map<StreamId, Nanos> paused;
  for (const Pauses& pauses : fabric.pauses) {
    if (!pauses.holds_data()) continue;
    for (const ClassId held : pauses.classes) {
      for (const StreamId id : fabric.classes[held].streams) {
        const Span& span = streams[id].span;
        Nanos& most = paused[id];
        most = std::max(most, pauses.history.paused_between(span.first.time, span.last.time));
      }
    }
  }
  for (const auto& [id, time] : paused) {
    TimeSpent& spent = streams[id].time_spent;
    // A paused sender soon has all its packets acknowledged, and then looks idle.
    for (Nanos* part : {&spent.idle, &spent.sending}) {
      const Nanos taken = std::min(*part, time - spent.paused);
      *part -= taken;
      spent.paused += taken;
    }
  }
}

}  // namespace

void finish_fabric(FabricFacts& fabric, Streams& streams) {
  for (const ClassTraffic& traffic : fabric.classes) {
    if (traffic.carrier == Carrier::infiniband || traffic.cargo > Cargo::ack) continue;
    for (const StreamId stream : traffic.streams)
      fabric.stream_priorities[stream] |= 1U << traffic.priority.value;
  }
  for (Remarking& remarking : fabric.remarkings) {
    auto& ids = remarking.streams;
    sort_distinct(ids);
    ids.erase(
        std::remove_if(ids.begin(), ids.end(), [&](StreamId id) { return !streams.find(id); }),
        ids.end());
  }
  std::sort(fabric.remarkings.begin(), fabric.remarkings.end(),
            [](const Remarking& a, const Remarking& b) {
              return std::minmax(a.from, a.to) < std::minmax(b.from, b.to);
            });
  std::stable_sort(fabric.bursts.begin(), fabric.bursts.end(),
                   [](const Burst& a, const Burst& b) { return a.traffic < b.traffic; });
  finish_congestion(fabric, streams);
  share_out_pauses(fabric, streams);
  fabric.held_links = find_held_links(fabric);
}

}  // namespace rdmascope
