// Expert items for single packets.
#include "dissect/experts.h"

#include <array>
#include <iterator>

#include "dissect/analysis_fields.h"
#include "dissect/finding_items.h"
#include "dissect/infiniband_fields.h"
#include "wire/flow_control/pause.h"
#include "wire/infiniband/cm.h"
#include "wire/infiniband/extended_headers.h"
#include "wire/iwarp/mpa.h"
#include "wire/iwarp/terminate.h"

namespace rdmascope::plugin {
namespace {

/// Raised on a field whose value lies in a range.
struct Anomaly {
  const char* name;
  int group;
  int severity;
  const char* text;
  const Field* field;
  std::uint64_t least = 0;
  std::uint64_t most = ~std::uint64_t{0};
};

constexpr auto bad_crc = static_cast<std::uint64_t>(CrcStatus::bad);

// clang-format off
constexpr Anomaly anomalies[] = {
    {"rdma.expert.retransmission", PI_SEQUENCE, PI_NOTE, "Retransmission", &analysis_field::retransmission},
    {"rdma.expert.timeout", PI_SEQUENCE, PI_WARN, "Sent again after an ACK timeout", &analysis_field::timeout},
    {"rdma.expert.gap", PI_SEQUENCE, PI_WARN, "Previous packet not captured (lost, late, or missed by the capture)", &analysis_field::gap},
    {"rdma.expert.out_of_order", PI_SEQUENCE, PI_WARN, "Out-of-order packet", &analysis_field::out_of_order},
    {"rdma.expert.duplicate", PI_SEQUENCE, PI_NOTE, "Copy made by a mirror or the network", &analysis_field::duplicate},
    {"rdma.expert.duplicate_ack", PI_SEQUENCE, PI_NOTE, "Duplicate ACK", &analysis_field::duplicate_ack},
    {"rdma.expert.acked_unseen", PI_SEQUENCE, PI_NOTE, "ACK of packets that were not captured", &analysis_field::acked_unseen},
    {"rdma.expert.rnr_nak", PI_RESPONSE_CODE, PI_WARN, "RNR NAK: the receiver has no buffer posted", &aeth::rnr_wait},
    {"rdma.expert.sequence_nak", PI_SEQUENCE, PI_WARN, "NAK: PSN sequence error", &aeth::nak_code, 0, 0},
    {"rdma.expert.fatal_nak", PI_RESPONSE_CODE, PI_ERROR, "Fatal NAK", &aeth::nak_code, 1},
    {"rdma.expert.bad_icrc", PI_CHECKSUM, PI_ERROR, "Bad ICRC", &packet_field::icrc_status, bad_crc, bad_crc},
    {"rdma.expert.bad_vcrc", PI_CHECKSUM, PI_ERROR, "Bad VCRC", &packet_field::vcrc_status, bad_crc, bad_crc},
    {"rdma.expert.bad_mpa_crc", PI_CHECKSUM, PI_ERROR, "Bad MPA CRC", &mpa::crc_status, bad_crc, bad_crc},
    {"rdma.expert.mpa_reject", PI_RESPONSE_CODE, PI_ERROR, "MPA connection rejected", &mpa::rejected, 1},
    {"rdma.expert.terminate", PI_RESPONSE_CODE, PI_ERROR, "RDMAP Terminate", &rdmap::term::reason},
    {"rdma.expert.cm_reject", PI_RESPONSE_CODE, PI_ERROR, "CM connection rejected", &cm::message, cm::rej, cm::rej},
    {"rdma.expert.malformed", PI_PROTOCOL, PI_WARN, "Breaks the wire format", &packet_field::malformed},
    {"rdma.expert.ce", PI_SEQUENCE, PI_CHAT, "Marked as congested (ECN CE)", &packet_field::ce},
    {"rdma.expert.cnp", PI_SEQUENCE, PI_CHAT, "Congestion notification (CNP)", &packet_field::cnp},
    {"rdma.expert.pfc_pause", PI_SEQUENCE, PI_CHAT, "A priority is paused (PFC)", &pfc::quanta, 1},
    {"rdma.expert.link_pause", PI_SEQUENCE, PI_NOTE, "All priorities are paused (802.3x)", &link_pause::quanta, 1},
};
// clang-format on

std::array<expert_field, std::size(anomalies)> anomaly_ids;
std::array<ei_register_info, std::size(anomalies)> anomaly_definitions;

void raise_anomaly(std::size_t index, const FieldValue& value, packet_info* info,
                   proto_item* item) {
  const Anomaly& anomaly = anomalies[index];
  // Where several values share an item, it names the one at hand.
  const std::string_view name = value.field->display == Display::text
                                    ? reinterpret_cast<const char*>(value.bytes.data())
                                    : name_of(value.field->names, value.number);
  if (anomaly.least == anomaly.most || name.empty()) {
    expert_add_info(info, item, &anomaly_ids[index]);
  } else {
    expert_add_info_format(info, item, &anomaly_ids[index], "%s: %s", anomaly.text, name.data());
  }
}

}  // namespace

void register_experts(int protocol) {
  expert_module_t* module = expert_register_protocol(protocol);
  for (std::size_t i = 0; i < std::size(anomalies); ++i) {
    const Anomaly& anomaly = anomalies[i];
    anomaly_ids[i] = EI_INIT;
    anomaly_definitions[i] = {
        &anomaly_ids[i], {anomaly.name, anomaly.group, anomaly.severity, anomaly.text, EXPFILL}};
  }
  expert_register_field_array(module, anomaly_definitions.data(), anomaly_definitions.size());
  register_finding_items(protocol, module);
}

bool may_need_expert(const Session& session) {
  constexpr std::uint32_t connection_manager_qp = 1;
  const Packet& packet = session.packet();
  return packet.kind != PacketKind::rdma || (session.note().marks & mark::anomalies) != 0 ||
         !Syndrome{packet.syndrome}.is_ack() || packet.damaged() || packet.defect != Defect::none ||
         packet.ecn() == Ecn::congested || opcode_info(packet.opcode).role == Role::cnp ||
         packet.dest_qp == connection_manager_qp || !session.findings().empty();
}

void raise_experts(Session& session, const FieldValue& value, tvbuff_t* frame, packet_info* info,
                   proto_item* item) {
  if (value.field == &analysis_field::finding) {
    draw_finding(session.report()->findings[value.number], frame, info, item);
  }
  for (std::size_t i = 0; i < std::size(anomalies); ++i) {
    const Anomaly& anomaly = anomalies[i];
    if (anomaly.field == value.field && value.number >= anomaly.least &&
        value.number <= anomaly.most) {
      raise_anomaly(i, value, info, item);
    }
  }
}

}  // namespace rdmascope::plugin
