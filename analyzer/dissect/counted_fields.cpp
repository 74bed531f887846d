#include "dissect/counted_fields.h"

#include <algorithm>
#include <iterator>

#include "dissect/describe.h"
#include "dissect/infiniband_fields.h"
#include "wire/infiniband/bth.h"
#include "wire/infiniband/crc.h"
#include "wire/infiniband/extended_headers.h"
#include "wire/multipath/delivery.h"
#include "wire/multipath/mrc.h"
#include "wire/multipath/uet.h"
#include "wire/sflow/sflow.h"

namespace rdmascope {
namespace {

/// Adds as much of a header as was captured, and returns where the next one starts. `layout` is a
/// Layout or a uet::Form.
template <typename Shape>
std::uint32_t add_header_at(const Shape& layout, const Packet& packet, std::uint32_t offset,
                            FieldList& list) {
  const Bytes rest = packet.from(offset);
  const auto size = std::min<std::uint32_t>(rest.size(), layout.size);
  if (size != 0) {
    list.open(layout.heading, {offset, size});
    for (const Field* field : layout.fields) list.add_from(*field, rest.first(size), offset);
    list.close();
  }
  return offset + layout.size;
}

void catalog_form(const uet::Form& form, FieldCatalog& catalog) {
  catalog.add(form.heading);
  for (const Field* field : form.fields) catalog.add(*field);
}

void describe_mrc(const Packet& packet, FieldList& list) {
  add_header_at(bth::layout, packet, packet.transport_at, list);
  std::uint32_t offset = add_header_at(mrc::layout, packet, packet.transport_at, list);
  if (mrc::is_write(packet.opcode)) {
    offset = add_header_at(mrc::meth::layout, packet, offset, list);
    if (read<mrc::timed>(packet.data + packet.transport_at))
      offset = add_header_at(mrc::tseth::layout, packet, offset, list);
    offset = add_header_at(reth::layout, packet, offset, list);
    if (mrc::has_immediate(packet.opcode)) add_header_at(immdt::layout, packet, offset, list);
    list.add(packet_field::payload_length, packet.payload_length);
  } else {
    add_header_at(mrc::control_layout(packet.opcode), packet, offset, list);
  }
  const std::uint32_t icrc_at = icrc_offset(packet);
  if (icrc_at + icrc_size <= packet.captured_length)
    list.add_from(packet_field::icrc, Bytes{packet.data + icrc_at, icrc_size}, icrc_at);
  list.add(packet_field::icrc_status, static_cast<int>(packet.icrc));
}

void describe_uet(const Packet& packet, FieldList& list) {
  const uet::Delivery& delivery = *uet::delivery_of(packet.opcode);
  if (packet.ip_protocol == uet::ip_protocol) {
    const std::uint32_t entropy_at = packet.transport_at - uet::entropy_header_size;
    list.add_from(uet::entropy, packet.from(entropy_at), entropy_at);
  }
  const std::uint32_t offset = add_header_at(delivery.layout, packet, packet.transport_at, list);
  const unsigned next = read<uet::next_header>(packet.data + packet.transport_at);
  if (delivery.role != uet::Role::control && next >= 1 && next <= std::size(uet::semantic_layouts))
    add_header_at(uet::semantic_layouts[next - 1], packet, offset, list);
}

void describe_unsampled(const Packet& packet, FieldList& list) {
  if (packet.kind == PacketKind::trimmed_rdma) {
    add_header_at(bth::layout, packet, packet.transport_at, list);
    list.add(packet_field::icrc_status, static_cast<int>(packet.icrc));
  }
  if (packet.kind == PacketKind::mrc) describe_mrc(packet, list);
  if (packet.kind == PacketKind::uet) describe_uet(packet, list);
  if (packet.ecn() == Ecn::congested) list.add(packet_field::ce);
  if (packet.trimmed) list.add(trim_field::trimmed);
  if (is_multipath(packet) && read_delivery(packet).tells_of_trim()) list.add(trim_field::nack);
}

void describe_sample(const sflow::Sample& sample, FieldList& list) {
  namespace field = sflow_field;
  using Kind = sflow::Sample::Kind;
  list.add(field::kind, static_cast<int>(sample.kind));
  if (sample.kind == Kind::other) return;
  list.add(field::number, sample.sequence);
  list.add(field::source, sample.source);
  for (std::size_t i = 0; sample.pfc && i < sflow::pfc_counter_count; ++i) {
    if (const auto& value = (*sample.pfc)[i]) list.add(field::pfc_counters[i], *value);
  }
  if (sample.kind == Kind::counters) return;
  if (sample.kind == Kind::packet) list.add(field::rate, sample.rate);
  list.add(field::input, sample.input);
  list.add(field::output, sample.output);
  if (sample.drop_reason) list.add(field::drop_reason, *sample.drop_reason);
  if (!sample.packet) return;
  const Packet& packet = *sample.packet;
  list.add(field::frame_length, sample.frame_length);
  if (packet.src.is_set()) {
    list.add_text(field::src, packet.src.text());
    list.add_text(field::dst, packet.dst.text());
  }
  if (!sample.is_of_rdma()) return;
  if (sample.drop_reason) list.add(field::rdma_drop);
  if (packet.is_only_counted()) {
    describe_unsampled(packet, list);
  } else {
    describe_infiniband(packet, list);
  }
}

void describe_sflow(const Packet& packet, FieldList& list) {
  namespace field = sflow_field;
  sflow::Datagram datagram{packet};
  list.open(field::protocol,
            {packet.payload_at, static_cast<std::uint32_t>(packet.payload().size())});
  list.add_text(field::agent, datagram.agent.text());
  list.add(field::sequence, datagram.sequence);
  while (const std::optional<sflow::Sample> sample = datagram.next()) {
    list.open(field::sample, {sample->offset, sample->length});
    describe_sample(*sample, list);
    list.close();
  }
  list.close();
}

}  // namespace

void describe_counted(const Packet& packet, FieldList& list) {
  if (packet.kind == PacketKind::sflow) {
    describe_sflow(packet, list);
  } else if (packet.is_only_counted()) {
    describe_unsampled(packet, list);
  }
}

void catalog_counted(FieldCatalog& catalog) {
  catalog.add(trim_field::trimmed);
  catalog.add(trim_field::nack);
  for (const Layout* layout : {&mrc::layout, &mrc::meth::layout, &mrc::tseth::layout})
    catalog.add(*layout);
  for (const ValueName& opcode : mrc::opcode_names) catalog.add(mrc::control_layout(opcode.value));
  for (const uet::Delivery& delivery : uet::deliveries) catalog_form(delivery.layout, catalog);
  catalog.add(uet::entropy);
  for (const uet::Form& form : uet::semantic_layouts) catalog_form(form, catalog);
  for (const Field* field : sflow_field::all) catalog.add(*field);
  for (const Field& field : sflow_field::pfc_counters) catalog.add(field);
}

}  // namespace rdmascope
