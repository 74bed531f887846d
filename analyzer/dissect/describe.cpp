#include "dissect/describe.h"

#include <algorithm>

namespace rdmascope {
namespace {

Extent protocol_extent(const Packet& packet) {
  std::uint32_t start = packet.transport_at;
  if (packet.kind == PacketKind::tcp || packet.kind == PacketKind::sflow) start = packet.payload_at;
  if (packet.carrier == Carrier::roce_v1) start = packet.network_at;
  if (packet.carrier == Carrier::infiniband) start = std::min(packet.link_at, packet.transport_at);
  if (start == Packet::absent || start >= packet.captured_length) return {};
  return {start, packet.captured_length - start};
}

}  // namespace

void describe(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  list.clear();
  list.open(rdma_protocol, protocol_extent(packet));
  describe_infiniband(packet, list);
  describe_management(packet, hindsight, list);
  describe_nccl(packet, hindsight, list);
  describe_iwarp(packet, hindsight, list);
  describe_flow_control(packet, hindsight, list);
  describe_storage(packet, hindsight, list);
  describe_counted(packet, list);
  describe_analysis(packet, hindsight, list);
  if (list.values().size() == 1 && packet.carrier == Carrier::none) list.clear();
}

const FieldCatalog& field_catalog() {
  static const FieldCatalog catalog = [] {
    FieldCatalog all;
    catalog_infiniband(all);
    catalog_management(all);
    catalog_nccl(all);
    catalog_iwarp(all);
    catalog_flow_control(all);
    catalog_analysis(all);
    catalog_storage(all);
    catalog_counted(all);
    return all;
  }();
  return catalog;
}

}  // namespace rdmascope
