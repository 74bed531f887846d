// Native InfiniBand and RoCEv1, from the LRH or GRH to the BTH.
#include "wire/infiniband/crc.h"
#include "wire/infiniband/route_headers.h"
#include "wire/layers.h"

namespace rdmascope {
namespace {

/// Returns where the packet ends by the GRH's length.
std::uint32_t walk_grh(Walk& walk) {
  Packet& packet = walk.packet;
  const std::uint8_t* header = walk.here();
  packet.network_at = walk.offset;
  packet.traffic_class = read<grh::tclass>(header);
  packet.ttl = read<grh::hop_limit>(header);
  if (read<grh::version>(header) != 6) packet.defect = Defect::wrong_version;
  if (read<grh::next_header>(header) != grh::bth_follows) packet.defect = Defect::wrong_next_header;
  walk.offset += grh::layout.size;
  return walk.offset + read<grh::length>(header);
}

void check_vcrc(const Walk& walk) {
  Packet& packet = walk.packet;
  if (!walk.options.check_crcs || walk.end + vcrc_size > packet.captured_length) return;
  const Bytes covered{packet.data + packet.link_at, walk.end - packet.link_at};
  const bool good = compute_vcrc(covered) == load_le<std::uint16_t>(packet.data + walk.end);
  packet.vcrc = good ? CrcStatus::good : CrcStatus::bad;
}

}  // namespace

void walk_lrh(Walk& walk) {
  constexpr std::uint32_t flow_control_size = 6;
  Packet& packet = walk.packet;
  packet.carrier = Carrier::infiniband;
  if (packet.wire_length == flow_control_size) {
    packet.kind = PacketKind::link_control;
    packet.transport_at = walk.offset;
    return;
  }
  packet.kind = PacketKind::rdma_no_bth;
  packet.cut = !walk.has(lrh::layout.size);
  if (packet.cut) return;

  const std::uint8_t* header = walk.here();
  packet.link_at = walk.offset;
  packet.vl = read<lrh::vl>(header);
  packet.pcp_or_sl = read<lrh::sl>(header);
  packet.src = Address::lid(read<lrh::slid>(header));
  packet.dst = Address::lid(read<lrh::dlid>(header));
  if (read<lrh::version>(header) != 0) packet.defect = Defect::wrong_version;
  walk.end = walk.offset + 4 * read<lrh::length>(header);
  packet.wire_length = walk.end - walk.offset + vcrc_size;
  check_vcrc(walk);
  walk.offset += lrh::layout.size;

  const std::uint8_t next_header = read<lrh::lnh>(header);
  if (next_header == lrh::global) {
    packet.cut = !walk.has(grh::layout.size);
    if (packet.cut) return;
    if (walk_grh(walk) != walk.end) packet.defect = Defect::lengths_disagree;
  }
  if (next_header == lrh::global || next_header == lrh::local) walk_bth(walk);
}

void walk_roce_v1(Walk& walk) {
  Packet& packet = walk.packet;
  packet.carrier = Carrier::roce_v1;
  packet.kind = PacketKind::rdma_no_bth;
  packet.cut = !walk.has(grh::layout.size);
  if (packet.cut) return;
  packet.src = Address::gid(walk.here() + grh::sgid.bits.first_byte());
  packet.dst = Address::gid(walk.here() + grh::dgid.bits.first_byte());
  walk.end = walk_grh(walk);
  packet.wire_length = walk.end - walk.frame_start;
  walk_bth(walk);
}

}  // namespace rdmascope
