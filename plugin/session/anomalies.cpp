#include "session/anomalies.h"

#include "dissect/analysis_fields.h"
#include "dissect/counted_fields.h"
#include "dissect/infiniband_fields.h"
#include "wire/flow_control/pause.h"
#include "wire/infiniband/bth.h"
#include "wire/infiniband/cm.h"
#include "wire/infiniband/extended_headers.h"
#include "wire/infiniband/syndrome.h"
#include "wire/iwarp/mpa.h"
#include "wire/iwarp/terminate.h"

namespace rdmascope::plugin {
namespace {

using Group = Anomaly::Group;
using Level = Anomaly::Level;

constexpr auto bad_crc = static_cast<std::uint64_t>(CrcStatus::bad);

// clang-format off
constexpr Anomaly anomaly_rows[] = {
    {"rdma.expert.retransmission", Group::sequence, Level::note, "Retransmission", &analysis_field::retransmission},
    {"rdma.expert.timeout", Group::sequence, Level::warning, "Sent again after an ACK timeout", &analysis_field::timeout},
    {"rdma.expert.gap", Group::sequence, Level::warning, "Previous packet not captured (lost, late, or missed by the capture)", &analysis_field::gap},
    {"rdma.expert.out_of_order", Group::sequence, Level::warning, "Out-of-order packet", &analysis_field::out_of_order},
    {"rdma.expert.duplicate", Group::sequence, Level::note, "Copy made by a mirror or the network", &analysis_field::duplicate},
    {"rdma.expert.duplicate_ack", Group::sequence, Level::note, "Duplicate ACK", &analysis_field::duplicate_ack},
    {"rdma.expert.acked_unseen", Group::sequence, Level::note, "ACK of packets that were not captured", &analysis_field::acked_unseen},
    {"rdma.expert.rnr_nak", Group::response, Level::warning, "RNR NAK: the receiver has no buffer posted", &aeth::rnr_wait},
    {"rdma.expert.sequence_nak", Group::sequence, Level::warning, "NAK: PSN sequence error", &aeth::nak_code, 0, 0},
    {"rdma.expert.fatal_nak", Group::response, Level::error, "Fatal NAK", &aeth::nak_code, 1},
    {"rdma.expert.bad_icrc", Group::checksum, Level::error, "Bad ICRC", &packet_field::icrc_status, bad_crc, bad_crc},
    {"rdma.expert.bad_vcrc", Group::checksum, Level::error, "Bad VCRC", &packet_field::vcrc_status, bad_crc, bad_crc},
    {"rdma.expert.bad_mpa_crc", Group::checksum, Level::error, "Bad MPA CRC", &mpa::crc_status, bad_crc, bad_crc},
    {"rdma.expert.mpa_reject", Group::response, Level::error, "MPA connection rejected", &mpa::rejected, 1},
    {"rdma.expert.terminate", Group::response, Level::error, "RDMAP Terminate", &rdmap::term::reason},
    {"rdma.expert.cm_reject", Group::response, Level::error, "CM connection rejected", &cm::message, cm::rej, cm::rej},
    {"rdma.expert.malformed", Group::protocol, Level::warning, "Breaks the wire format", &packet_field::malformed},
    {"rdma.expert.trimmed", Group::sequence, Level::warning, "Trimmed by a congested switch", &trim_field::trimmed},
    {"rdma.expert.trim_nack", Group::sequence, Level::warning, "NACK: the packet came trimmed", &trim_field::nack},
    {"rdma.expert.switch_drop", Group::sequence, Level::warning, "A switch dropped an RDMA packet (sFlow)", &sflow_field::rdma_drop},
    {"rdma.expert.ce", Group::sequence, Level::chat, "Marked as congested (ECN CE)", &packet_field::ce},
    {"rdma.expert.cnp", Group::sequence, Level::chat, "Congestion notification (CNP)", &packet_field::cnp},
    {"rdma.expert.pfc_pause", Group::sequence, Level::chat, "A priority is paused (PFC)", &pfc::quanta, 1},
    {"rdma.expert.link_pause", Group::sequence, Level::note, "All priorities are paused (802.3x)", &link_pause::quanta, 1},
};
// clang-format on

}  // namespace

std::span<const Anomaly> anomalies() { return anomaly_rows; }

bool may_be_anomalous(const Packet& packet, const FrameNote& note) {
  return packet.kind != PacketKind::rdma || (note.marks & mark::anomalies) != 0 ||
         !Syndrome{packet.syndrome}.is_ack() || packet.damaged() || packet.defect != Defect::none ||
         packet.ecn() == Ecn::congested || opcode_info(packet.opcode).role == Role::cnp ||
         is_management_qp(packet.dest_qp);
}

}  // namespace rdmascope::plugin
