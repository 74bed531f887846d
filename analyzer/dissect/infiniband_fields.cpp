#include "dissect/infiniband_fields.h"

#include "dissect/describe.h"
#include "wire/infiniband/bth.h"
#include "wire/infiniband/cm.h"
#include "wire/infiniband/crc.h"
#include "wire/infiniband/extended_headers.h"
#include "wire/infiniband/mad.h"
#include "wire/infiniband/route_headers.h"

namespace rdmascope {
namespace {

void describe_syndrome(Bytes header, std::uint32_t offset, FieldList& list) {
  const Syndrome syndrome{read<aeth::syndrome>(header.data())};
  if (syndrome.is_ack()) {
    list.add_from(aeth::credit_code, header, offset);
  } else if (syndrome.is_rnr()) {
    list.add(aeth::rnr_wait, syndrome.rnr_wait(), {offset, 1});
  } else if (!syndrome.is_reserved()) {
    list.add_from(aeth::nak_code, header, offset);
  }
}

void describe_extended_headers(const Packet& packet, FieldList& list) {
  if (packet.payload_at == Packet::absent) return;
  const OpcodeInfo& info = opcode_info(packet.opcode);
  std::uint32_t offset = packet.transport_at + bth::layout.size;
  int index = 0;
  if (dc::follows(info, packet.from(offset))) {
    list.add_header(dc::layout, packet.from(offset), offset);
    offset += dc::layout.size;
    index = reth_header;
  }
  for (; index < extended_header_count; ++index) {
    const Bytes header = packet.from(offset);
    if (!info.has(static_cast<ExtendedHeader>(index)) || header.empty()) continue;
    list.open_header(*extended_layouts[index], header, offset);
    if (index == aeth_header) describe_syndrome(header, offset, list);
    list.close();
    offset += extended_layouts[index]->size;
  }
}

void describe_cm(Bytes datagram, std::uint32_t offset, FieldList& list) {
  const std::uint16_t message = read<mad::attribute>(datagram.data());
  const Layout& layout = cm::layout_of(message);
  const Bytes body = datagram.subspan(mad::layout.size);
  const std::uint32_t body_at = offset + mad::layout.size;
  list.open_header(layout, body, body_at);
  list.add(cm::message, message, {offset + mad::attribute.bits.first_byte(), 2});
  if ((message == cm::req || message == cm::sidr_req) && body.size() > layout.size &&
      cm::is_rdma_cm_service(read<cm::request::service_id>(body.data()))) {
    const std::uint32_t port_at = cm::request::service_id.bits.first_byte() + 6;
    list.open_header(cm::ip_header::layout, body.subspan(layout.size), body_at + layout.size);
    list.add_from(cm::ip_header::service_port, body.subspan(port_at), body_at + port_at);
    list.close();
  }
  list.close();
}

void describe_crcs(const Packet& packet, FieldList& list) {
  if (packet.payload_at == Packet::absent) return;
  // The values are shown in wire order, as stock Wireshark shows them.
  const std::uint32_t icrc_at = icrc_offset(packet);
  const auto from = [&](std::uint32_t at) {
    return at < packet.captured_length ? Bytes{packet.data + at, packet.captured_length - at}
                                       : Bytes{};
  };
  list.add_from(packet_field::icrc, from(icrc_at), icrc_at);
  list.add(packet_field::icrc_status, static_cast<int>(packet.icrc));
  if (packet.carrier != Carrier::infiniband) return;
  list.add_from(packet_field::vcrc, from(icrc_at + icrc_size), icrc_at + icrc_size);
  list.add(packet_field::vcrc_status, static_cast<int>(packet.vcrc));
}

}  // namespace

void describe_infiniband(const Packet& packet, FieldList& list) {
  if (packet.carrier == Carrier::none) return;
  if (packet.carrier == Carrier::infiniband && packet.link_at != Packet::absent) {
    list.add_header(lrh::layout, packet.from(packet.link_at), packet.link_at);
  }
  if (packet.carrier != Carrier::roce_v2 && packet.network_at != Packet::absent) {
    list.add_header(grh::layout, packet.from(packet.network_at), packet.network_at);
  }
  if (packet.defect != Defect::none)
    list.add(packet_field::malformed, static_cast<int>(packet.defect));
  if (packet.kind != PacketKind::rdma) return;

  list.add_header(bth::layout, packet.from(packet.transport_at), packet.transport_at);
  describe_extended_headers(packet, list);
  const OpcodeInfo& info = opcode_info(packet.opcode);
  if (info.role == Role::cnp) {
    list.add(packet_field::cnp, 1, {packet.transport_at, 1});
  } else if (info.has_payload) {
    const auto captured = static_cast<std::uint32_t>(packet.payload().size());
    list.add(packet_field::payload_length, packet.payload_length,
             captured != 0 ? Extent{packet.payload_at, captured} : Extent{});
  }
  if (packet.ecn() == Ecn::congested) list.add(packet_field::ce);
  describe_crcs(packet, list);
  if (const Bytes datagram = mad::in(packet); !datagram.empty()) {
    list.add_header(mad::layout, datagram, packet.payload_at);
    if (read<mad::management_class>(datagram.data()) == mad::connection_manager) {
      describe_cm(datagram, packet.payload_at, list);
    }
  }
}

void catalog_infiniband(FieldCatalog& catalog) {
  for (const Layout* layout : {&lrh::layout, &grh::layout, &bth::layout, &dc::layout, &mad::layout,
                               &cm::ip_header::layout}) {
    catalog.add(*layout);
  }
  for (const Layout* layout : extended_layouts) catalog.add(*layout);
  for (const ValueName& message : cm::message_names) catalog.add(cm::layout_of(message.value));
  for (const Field* field : {&aeth::credit_code, &aeth::nak_code, &aeth::rnr_wait, &cm::message,
                             &cm::ip_header::service_port}) {
    catalog.add(*field);
  }
  for (const Field* field : packet_field::all) catalog.add(*field);
}

}  // namespace rdmascope
