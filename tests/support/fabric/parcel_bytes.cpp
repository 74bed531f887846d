#include <algorithm>

#include "support/fabric/link_frames.h"
#include "support/fabric/network.h"

namespace rdmascope::test::fabric {
namespace {

Segment segment_of(const Parcel& parcel, const Scenario& scenario) {
  using Kind = Parcel::Kind;
  const std::uint32_t place = parcel.psn % message_packets;
  const bool last = place + 1 == message_packets;
  // Odd seeds start every QP at PSN 0, as NCCL does.
  const std::uint32_t first_psn =
      scenario.seed % 2 == 1 ? 0 : (parcel.flow + scenario.seed) * 2'654'435'761U;
  Segment segment{.dest_qp = (parcel.kind == Kind::data ? 0x100U : 0x800U) + parcel.flow,
                  .psn = first_psn + parcel.psn,
                  .size = parcel.payload,
                  .address = 0x100000 + std::uint64_t{parcel.psn} * scenario.mtu,
                  .dma_length = message_packets * scenario.mtu,
                  .msn = (parcel.psn + (parcel.kind == Kind::nak ? 0 : 1)) / message_packets};
  if (parcel.kind == Kind::data && scenario.reads) {
    segment.opcode = place == 0 ? op::read_first : last ? op::read_last : op::read_middle;
  } else if (parcel.kind == Kind::data) {
    segment.opcode = place == 0 ? op::write_first : last ? op::write_last : op::write_middle;
    segment.ack_request = last;
  } else if (parcel.kind == Kind::cnp) {
    segment.opcode = op::cnp;
    segment.psn = 0;
  } else {
    segment.opcode = parcel.kind == Kind::read_request ? op::read_request : op::ack;
    if (parcel.kind == Kind::nak) segment.syndrome = 0x60;
  }
  return segment;
}

Buffer routable_frame(const Parcel& parcel, const Scenario& scenario) {
  Envelope envelope{.wire = scenario.wire,
                    .src = parcel.src,
                    .dst = parcel.dst,
                    .src_port = static_cast<std::uint16_t>(0xc000 + parcel.flow),
                    .ip_id = parcel.ip_id,
                    .dscp = parcel.dscp,
                    .ecn = parcel.ecn,
                    .ttl = parcel.ttl,
                    .vlan = scenario.vlan,
                    .pcp = parcel.priority};
  if (!parcel.tcp) return build_frame(envelope, segment_of(parcel, scenario));
  envelope.dst_port = 5201;
  if (parcel.kind == Parcel::Kind::data) {
    return build_tcp_frame(envelope, parcel.psn * scenario.mtu, 1, Buffer(parcel.payload, 0x55));
  }
  std::swap(envelope.src_port, envelope.dst_port);
  const std::uint32_t next = parcel.psn + (parcel.kind == Parcel::Kind::ack ? 1 : 0);
  return build_tcp_frame(envelope, 1, next * scenario.mtu, {});
}

}  // namespace

Record record_of(const Parcel& parcel, const Port& from, const Scenario& scenario) {
  Record record;
  if (parcel.kind == Parcel::Kind::lldp) {
    record.bytes = build_lldp_frame({.sender = from.mac,
                                     .chassis = from.data_mac,
                                     .cee = scenario.dcbx == DcbxForm::cee,
                                     .pfc = static_cast<std::uint8_t>(parcel.value)});
  } else if (parcel.kind == Parcel::Kind::pause) {
    record.bytes = parcel.priority == whole_link
                       ? build_pause_frame(from.mac, parcel.value)
                       : build_pfc_frame(from.mac, parcel.priority, parcel.value);
  } else {
    record.bytes = routable_frame(parcel, scenario);
    if (scenario.addressing != Addressing::bridged) {
      Buffer macs;
      put(macs, from.peer->data_mac, 6);
      put(macs, from.data_mac, 6);
      std::copy(macs.begin(), macs.end(), record.bytes.begin());
    }
  }
  record.cut_to(128);
  return record;
}

}  // namespace rdmascope::test::fabric
