#include "track/engine/batch_plan.h"

#include <algorithm>
#include <numeric>

#include "track/engine/shard.h"

namespace rdmascope {

void BatchPlan::make(std::span<const Packet> packets) {
  packets_ = packets;
  if (hints_.size() < packets.size()) {
    hints_.resize(packets.size());
    members_.resize(packets.size());
  }
  std::array<std::uint32_t, no_shard + 1> places{};
  Nanos earliest = packets[0].time;
  Nanos latest = earliest;
  bool steps_back = false;
  FlowHint* hint = hints_.data();
  for (const Packet& packet : packets) {
    steps_back |= packet.time < latest;
    earliest = std::min(earliest, packet.time);
    latest = std::max(latest, packet.time);
    const std::size_t shard =
        packet.kind == PacketKind::rdma ? shard_of(packet.src, packet.dst) : no_shard;
    ++places[shard];
    *hint++ = {static_cast<std::uint32_t>(FlowKey::of(packet, false).hash()),
               static_cast<std::uint32_t>(shard)};
  }
  earliest_ = earliest;
  latest_ = latest;
  in_time_order_ = !steps_back;

  std::partial_sum(places.begin(), places.end(), starts_.begin() + 1);
  std::copy_n(starts_.begin(), places.size(), places.begin());
  for (std::uint32_t index = 0; index < packets.size(); ++index)
    members_[places[hints_[index].shard]++] = {index, hints_[index].hash};

  const std::span<const Member> others = members(no_shard);
  changes_link_ = std::any_of(others.begin(), others.end(), [&](const Member& member) {
    const PacketKind kind = packets[member.index].kind;
    return kind == PacketKind::pfc || kind == PacketKind::pause || kind == PacketKind::lldp;
  });
}

}  // namespace rdmascope
