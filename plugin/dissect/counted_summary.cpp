#include <fmt/format.h>

#include "base/text.h"
#include "dissect/summary.h"
#include "wire/infiniband/opcode.h"
#include "wire/multipath/delivery.h"
#include "wire/multipath/mrc.h"
#include "wire/multipath/uet.h"
#include "wire/sflow/sflow.h"

namespace rdmascope::plugin {
namespace {

/// The stock dissector's text stays, so what is ours goes in the remarks.
void summarise_sflow(const Packet& packet, Summary& summary) {
  summary.protocol = "sFlow";
  const sflow::RdmaSamples samples = sflow::count_rdma_samples(packet);
  if (samples.dropped != 0)
    summary.remarks += fmt::format("[{} dropped] ", counted(samples.dropped, "RDMA packet"));
  if (samples.passed != 0)
    summary.remarks += fmt::format("[{}] ", counted(samples.passed, "RDMA sample"));
}

void remark_on_delivery(const Packet& packet, std::string& remarks) {
  const DeliveryReport delivery = read_delivery(packet);
  if (delivery.resent) remarks += "[Retransmission] ";
  if (delivery.echoes_ecn) remarks += "[ECN echo] ";
  if (delivery.nack_reason != 0)
    remarks += fmt::format("[NACK, {}] ", nack_reason_text(packet.kind, delivery.nack_reason));
}

}  // namespace

void summarise_counted(Session& session, Summary& summary) {
  const Packet& packet = session.packet();
  if (packet.kind == PacketKind::sflow) return summarise_sflow(packet, summary);
  if (packet.trimmed) summary.remarks += "[Trimmed] ";
  if (packet.ecn() == Ecn::congested) summary.remarks += "[CE] ";
  if (is_multipath(packet)) remark_on_delivery(packet, summary.remarks);
  if (packet.kind == PacketKind::uet) {
    summary.protocol = "UET";
    summary.set_operation(name_of(uet::type_names, packet.opcode));
    const Bytes header = packet.from(packet.transport_at);
    if (header.size() >= 8 && packet.payload_at - packet.transport_at >= 8)
      summary.line += fmt::format(" PSN={}", read<uet::psn>(header.data()));
    return;
  }
  const bool is_mrc = packet.kind == PacketKind::mrc;
  summary.protocol = is_mrc ? "MRC" : "RoCEv2";
  summary.set_operation(
      fmt::format("{}{} QP={:#08x}", is_mrc ? "MRC " : "",
                  is_mrc ? name_of(mrc::opcode_names, packet.opcode) : opcode_name(packet.opcode),
                  std::uint32_t{packet.dest_qp}));
  summary.line += fmt::format(" PSN={}", packet.psn.value());
}

}  // namespace rdmascope::plugin
