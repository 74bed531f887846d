#include "dissect/describe.h"

#include <algorithm>

#include "wire/infiniband/crc.h"
#include "wire/infiniband/mad.h"

namespace rdmascope {
namespace {

bool earlier_frame(const FindingIndex::Entry& a, const FindingIndex::Entry& b) {
  return a.first < b.first;
}

Extent protocol_extent(const Packet& packet) {
  std::uint32_t start = packet.transport_at;
  if (packet.kind == PacketKind::tcp) start = packet.payload_at;
  if (packet.carrier == Carrier::roce_v1) start = packet.network_at;
  if (packet.carrier == Carrier::infiniband) start = std::min(packet.link_at, packet.transport_at);
  if (start == Packet::absent || start >= packet.captured_length) return {};
  return {start, packet.captured_length - start};
}

}  // namespace

FindingIndex::FindingIndex(std::span<const Finding> findings) {
  for (const Finding& finding : findings) {
    for (const FrameNumber frame : finding.frames) entries_.emplace_back(frame, &finding);
  }
  std::stable_sort(entries_.begin(), entries_.end(), earlier_frame);
}

std::span<const FindingIndex::Entry> FindingIndex::citing(FrameNumber frame) const {
  const auto range =
      std::equal_range(entries_.begin(), entries_.end(), Entry{frame, nullptr}, earlier_frame);
  return {range.first, range.second};
}

bool needs_more_than_its_note(const Packet& packet) { return !mad::in(packet).empty(); }

void describe(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  describe(packet, hindsight.engine.notes()[packet.frame], hindsight, list);
}

void describe(const Packet& packet, const FrameNote& note, const Hindsight& hindsight,
              FieldList& list) {
  list.clear();
  list.open(rdma_protocol, protocol_extent(packet));
  describe_infiniband(packet, list);
  describe_management(packet, hindsight, list);
  describe_iwarp(packet, hindsight, list);
  describe_flow_control(packet, hindsight, list);
  describe_analysis(packet, note, hindsight.findings, list);
  if (list.values().size() == 1 && packet.carrier == Carrier::none) list.clear();
}

const FieldCatalog& field_catalog() {
  static const FieldCatalog catalog = [] {
    FieldCatalog all;
    catalog_infiniband(all);
    catalog_management(all);
    catalog_iwarp(all);
    catalog_flow_control(all);
    catalog_analysis(all);
    return all;
  }();
  return catalog;
}

}  // namespace rdmascope
