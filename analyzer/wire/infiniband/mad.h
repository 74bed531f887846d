// The common header of a management datagram (IBTA volume 1, 13.4).
#pragma once

#include "wire/field.h"
#include "wire/infiniband/bth.h"
#include "wire/packet.h"

namespace rdmascope::mad {

inline constexpr std::size_t size = 256;

enum Class : std::uint8_t {
  lid_routed = 0x01,
  subnet_administration = 0x03,
  performance = 0x04,
  connection_manager = 0x07,
  directed_route = 0x81,
};

inline constexpr ValueName class_names[] = {{lid_routed, "Subnet management, LID routed"},
                                            {subnet_administration, "Subnet administration"},
                                            {performance, "Performance management"},
                                            {0x05, "Baseboard management"},
                                            {0x06, "Device management"},
                                            {connection_manager, "Connection management"},
                                            {0x08, "SNMP tunnelling"},
                                            {0x21, "Congestion control"},
                                            {directed_route, "Subnet management, directed route"}};
inline constexpr ValueName method_names[] = {
    {0x01, "Get"},          {0x02, "Set"},          {0x03, "Send"},      {0x05, "Trap"},
    {0x06, "Report"},       {0x07, "TrapRepress"},  {0x12, "GetTable"},  {0x13, "GetTraceTable"},
    {0x14, "GetMulti"},     {0x15, "Delete"},       {0x81, "GetResp"},   {0x86, "ReportResp"},
    {0x92, "GetTableResp"}, {0x94, "GetMultiResp"}, {0x95, "DeleteResp"}};

inline constexpr Field base_version{"rdma.mad.base_version", "Base version", {0, 8}};
inline constexpr Field management_class{
    "rdma.mad.class", "Management class", {8, 8}, Display::hex, class_names};
inline constexpr Field class_version{"rdma.mad.class_version", "Class version", {16, 8}};
inline constexpr Field method{"rdma.mad.method", "Method", {24, 8}, Display::hex, method_names};
inline constexpr Field status{"rdma.mad.status", "Status", {32, 16}, Display::hex};
inline constexpr Field transaction_id{
    "rdma.mad.transaction_id", "Transaction ID", {64, 64}, Display::hex};
inline constexpr Field attribute{"rdma.mad.attribute", "Attribute", {128, 16}, Display::hex};
inline constexpr Field modifier{"rdma.mad.modifier", "Attribute modifier", {160, 32}, Display::hex};
inline constexpr const Field* fields[] = {&base_version, &management_class, &class_version,
                                          &method,       &status,           &transaction_id,
                                          &attribute,    &modifier};
inline constexpr Layout layout{heading("rdma.mad", "Management datagram"), 24, fields};

/// The captured bytes of the MAD in `packet`, which hold at least the common header; else none.
inline Bytes in(const Packet& packet) {
  constexpr std::uint8_t ud_send_only = 0x64;
  if (packet.kind != PacketKind::rdma || packet.opcode != ud_send_only ||
      !is_management_qp(packet.dest_qp) || packet.payload().size() < layout.size) {
    return {};
  }
  return packet.payload();
}

}  // namespace rdmascope::mad
