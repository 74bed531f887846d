#include "run/extract/remarks.h"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "base/text.h"
#include "wire/infiniband/opcode.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

std::string remark_on_nak(const Packet& packet) {
  const Syndrome syndrome{packet.syndrome};
  const std::uint32_t psn = packet.psn.value();
  if (syndrome.is_sequence_nak())
    return fmt::format("Sequence NAK: PSN {} did not arrive in order", psn);
  if (syndrome.is_rnr()) {
    return fmt::format("RNR NAK: no receive buffer for PSN {}; wait {}", psn,
                       human_duration(syndrome.rnr_wait()));
  }
  return syndrome.is_fatal()
             ? fmt::format("Fatal NAK of PSN {}: {}", psn, nak_code_names[syndrome.code()].name)
             : "";
}

}  // namespace

std::string remark_on(const Packet& packet, const Observation& seen) {
  const bool rdma = packet.kind == PacketKind::rdma;
  const std::pair<bool, std::string_view> conditions[] = {
      {seen.has(mark::retransmission),
       seen.has(mark::timeout) ? "Retransmission after a timeout" : "Retransmission"},
      {seen.has(mark::gap), "Earlier PSNs have not been seen"},
      {seen.has(mark::out_of_order), "Out of order"},
      {seen.has(mark::duplicate), "A copy made by a mirror or the network"},
      {seen.has(mark::acked_unseen), "Acknowledges packets that were not captured"},
      {packet.icrc == CrcStatus::bad, "Bad ICRC"},
      {packet.vcrc == CrcStatus::bad, "Bad VCRC"},
      {packet.defect != Defect::none, "Malformed"},
      {packet.trimmed, "Trimmed by a switch"},
      {rdma && (packet.ecn() == Ecn::congested || packet.fecn), "Marked as congested"},
      {rdma && opcode_info(packet.opcode).role == Role::cnp, "Congestion notification (CNP)"}};
  std::string text = rdma ? remark_on_nak(packet) : "";
  for (const auto& [holds, words] : conditions) {
    if (holds) text.append(text.empty() ? "" : ". ").append(words);
  }
  return text;
}

}  // namespace rdmascope
