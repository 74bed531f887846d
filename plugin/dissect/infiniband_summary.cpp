#include <fmt/compile.h>
#include <fmt/format.h>

#include <iterator>

#include "dissect/fields.h"
#include "dissect/summary.h"
#include "wire/infiniband/bth.h"
#include "wire/infiniband/cm.h"
#include "wire/infiniband/mad.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope::plugin {
namespace {

void remark_on_packet(const Packet& packet, std::string& remarks) {
  const auto end = std::back_inserter(remarks);
  if (packet.icrc == CrcStatus::bad) remarks += "[Bad ICRC] ";
  if (packet.vcrc == CrcStatus::bad) remarks += "[Bad VCRC] ";
  if (packet.defect != Defect::none) remarks += "[Breaks the wire format] ";
  if (packet.kind != PacketKind::rdma) return;
  if (packet.ecn() == Ecn::congested) remarks += "[CE] ";
  const Syndrome syndrome{packet.syndrome};
  if (syndrome.is_rnr()) {
    // In the unit of the specification's table, and of a QP's min_rnr_timer.
    fmt::format_to(end, "[RNR NAK, wait {:.2f} ms] ", to_seconds(syndrome.rnr_wait()) * 1000);
  } else if (syndrome.is_sequence_nak() || syndrome.is_fatal()) {
    fmt::format_to(end, "[NAK, {}] ", name_of(nak_code_names, syndrome.code()));
  }
}

void name_operation(Session& session, std::string& operation) {
  const Packet& packet = session.packet();
  const auto end = std::back_inserter(operation);
  if (opcode_info(packet.opcode).role == Role::unknown) {
    fmt::format_to(end, "Unknown opcode 0x{:02x}", packet.opcode);
  } else {
    operation = name_of(opcode_names, packet.opcode);
  }
  // By hand, since padding costs fmt more than the analysis of the packet does.
  char qp[] = " QP=0x000000";
  for (int digit = 0; digit < 6; ++digit)
    qp[sizeof qp - 2 - digit] = "0123456789abcdef"[packet.dest_qp >> 4 * digit & 15];
  operation.append(qp, sizeof qp - 1);
  if (!is_management_qp(packet.dest_qp) || mad::in(packet).empty()) return;
  if (const FieldValue* message = find_value(session.fields(), cm::message)) {
    operation.append(" CM ").append(name_of(cm::message.names, message->number));
  }
}

}  // namespace

void summarise_infiniband(Session& session, Summary& summary) {
  const Packet& packet = session.packet();
  summary.protocol = packet.carrier == Carrier::roce_v2   ? "RoCEv2"
                     : packet.carrier == Carrier::roce_v1 ? "RoCEv1"
                                                          : "InfiniBand";
  remark_on_packet(packet, summary.remarks);
  if (packet.kind != PacketKind::rdma) {
    summary.operation = packet.kind == PacketKind::link_control ? "Link flow control"
                        : packet.cut                            ? "Cut before the transport header"
                                                                : "No transport header";
    return;
  }
  name_operation(session, summary.operation);
  const OpcodeInfo& info = opcode_info(packet.opcode);
  if (info.role == Role::cnp || (info.transport == Transport::ud && packet.dest_qp <= 1)) return;
  char text[sizeof " PSN=16777215 Len=4294967295"];
  char* end = fmt::format_to(text, FMT_COMPILE(" PSN={}"), packet.psn.value());
  if (info.has_payload) end = fmt::format_to(end, FMT_COMPILE(" Len={}"), packet.payload_length);
  summary.details.append(text, end - text);
}

}  // namespace rdmascope::plugin
