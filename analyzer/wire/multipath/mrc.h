// OCP's Multipath Reliable Connection 1.0, which has RoCEv2's BTH and ICRC and opcodes of its own.
// The layouts are those of one implementation, and were not checked against the specification.
#pragma once

#include <cstdint>

#include "wire/field.h"

namespace rdmascope::mrc {

/// The specification is said to give this port in its prose, and 4791 in its tables.
inline constexpr std::uint16_t other_port = 4971;

enum Opcode : std::uint8_t {
  write_first = 0xc6,
  write_last_immediate = 0xc9,
  write_only_immediate = 0xcb,
  ack = 0xd1,
  endpoint_request = 0xd8,
  endpoint_response = 0xd9,
  sack = 0xdc,
  nack = 0xdd,
  probe = 0xde,
};

inline constexpr ValueName opcode_names[] = {
    {0xc6, "WRITE First"},
    {0xc7, "WRITE Middle"},
    {0xc8, "WRITE Last"},
    {0xc9, "WRITE Last with Immediate"},
    {0xca, "WRITE Only"},
    {0xcb, "WRITE Only with Immediate"},
    {0xd1, "Acknowledge"},
    {0xd8, "Endpoint request"},
    {0xd9, "Endpoint response"},
    {0xdc, "SACK"},
    {0xdd, "NACK"},
    {0xde, "Probe"},
};

constexpr bool is_opcode(std::uint8_t code) {
  return code >= write_first && !name_of(opcode_names, code).empty();
}
constexpr bool is_write(std::uint8_t code) {
  return code >= write_first && code <= write_only_immediate;
}
constexpr bool has_immediate(std::uint8_t code) {
  return code == write_last_immediate || code == write_only_immediate;
}

inline constexpr ValueName nack_reasons[] = {
    {0x01, "trimmed"},     {0x02, "trimmed at the last hop"},
    {0x06, "no bitmap"},   {0x07, "no buffer"},
    {0x0a, "no resource"}, {0x0b, "outside the window"},
    {0x19, "fatal"},
};
inline constexpr ValueName path_marks[] = {{0, "None"}, {1, "Skip once"}, {2, "Always skip"}};
inline constexpr ValueName endpoint_operations[] = {{0, "Port status"}, {1, "Path probe"}};

// What MRC reads into the BTH.
inline constexpr Field opcode{"rdma.mrc.opcode", "Opcode", {0, 8}, Display::hex, opcode_names};
inline constexpr Field resent{"rdma.mrc.retransmission", "Retransmission", {66, 1}, Display::flag};
inline constexpr Field timed{
    "rdma.mrc.timestamped", "Has a timestamp header", {67, 1}, Display::flag};
inline constexpr const Field* fields[] = {&opcode, &resent, &timed};
inline constexpr Layout layout{heading("rdma.mrc", "Multipath Reliable Connection"), 12, fields};

namespace meth {
inline constexpr Field rqmsn{"rdma.mrc.meth.rqmsn", "Receive queue message number", {0, 16}};
inline constexpr Field msn{"rdma.mrc.meth.msn", "Message number", {16, 16}};
inline constexpr const Field* fields[] = {&rqmsn, &msn};
inline constexpr Layout layout{heading("rdma.mrc.meth", "Message header"), 4, fields};
}  // namespace meth

namespace tseth {
inline constexpr Field time{"rdma.mrc.tseth.time", "Time of sending", {0, 16}};
inline constexpr Field resolution{
    "rdma.mrc.tseth.resolution", "Resolution bit", {16, 1}, Display::flag};
inline constexpr const Field* fields[] = {&time, &resolution};
inline constexpr Layout layout{heading("rdma.mrc.tseth", "Timestamp header"), 4, fields};
}  // namespace tseth

namespace seth {
inline constexpr Field path_mark{
    "rdma.mrc.sack.path_mark", "Path mark, which echoes ECN", {9, 2}, Display::decimal, path_marks};
inline constexpr Field probe_answer{
    "rdma.mrc.sack.answers_probe", "Answers a probe", {14, 1}, Display::flag};
inline constexpr Field psn_offset{
    "rdma.mrc.sack.psn_offset", "Signed offset of the PSN that drew it", {16, 16}, Display::hex};
inline constexpr Field entropy{"rdma.mrc.sack.entropy", "Echoed entropy", {32, 32}, Display::hex};
inline constexpr Field ids{
    "rdma.mrc.sack.ids", "Identifiers of the two ends", {64, 32}, Display::hex};
inline constexpr Field psn{"rdma.mrc.sack.psn", "Cumulative PSN", {104, 24}};
inline constexpr Field window{"rdma.mrc.sack.window", "Receive window", {136, 8}};
inline constexpr Field bitmap_offset{
    "rdma.mrc.sack.bitmap_offset", "Signed offset of the bitmap", {144, 16}, Display::hex};
inline constexpr Field bitmap{
    "rdma.mrc.sack.bitmap", "Bitmap of arrivals", {160, 64}, Display::hex};
inline constexpr Field time{"rdma.mrc.sack.time", "Echoed time", {224, 16}};
inline constexpr Field out_of_order{
    "rdma.mrc.sack.out_of_order", "Packets held out of order", {241, 15}};
inline constexpr Field restore{
    "rdma.mrc.sack.restore", "Restore the window", {256, 1}, Display::flag};
inline constexpr Field penalty{"rdma.mrc.sack.penalty", "Window penalty", {257, 7}};
inline constexpr Field received{
    "rdma.mrc.sack.received", "Bytes received, in units of 256", {264, 24}};
inline constexpr const Field* fields[] = {
    &path_mark,     &probe_answer, &psn_offset, &entropy,      &ids,     &psn,     &window,
    &bitmap_offset, &bitmap,       &time,       &out_of_order, &restore, &penalty, &received};
inline constexpr Layout layout{heading("rdma.mrc.sack", "Selective acknowledgement"), 36, fields};
}  // namespace seth

namespace neth {
inline constexpr Field reason{
    "rdma.mrc.nack.reason", "Reason", {16, 8}, Display::decimal, nack_reasons};
inline constexpr Field vendor{"rdma.mrc.nack.vendor", "Vendor's code", {24, 8}, Display::hex};
inline constexpr Field entropy{"rdma.mrc.nack.entropy", "Echoed entropy", {32, 32}, Display::hex};
inline constexpr Field ids{
    "rdma.mrc.nack.ids", "Identifiers of the two ends", {64, 32}, Display::hex};
inline constexpr Field psn{"rdma.mrc.nack.psn", "Refused PSN", {104, 24}};
inline constexpr Field time{"rdma.mrc.nack.time", "Echoed time", {144, 16}};
inline constexpr const Field* fields[] = {&reason, &vendor, &entropy, &ids, &psn, &time};
inline constexpr Layout layout{heading("rdma.mrc.nack", "Negative acknowledgement"), 20, fields};
}  // namespace neth

namespace peth {
inline constexpr Field id{"rdma.mrc.probe.id", "Probe ID", {32, 16}};
inline constexpr Field ids{
    "rdma.mrc.probe.ids", "Identifiers of the two ends", {64, 32}, Display::hex};
inline constexpr const Field* fields[] = {&id, &ids};
inline constexpr Layout layout{heading("rdma.mrc.probe", "Probe"), 16, fields};
}  // namespace peth

namespace erth {
inline constexpr Field operation{
    "rdma.mrc.request.operation", "Operation", {14, 2}, Display::decimal, endpoint_operations};
inline constexpr Field ports{"rdma.mrc.request.ports", "Port mask", {32, 32}, Display::hex};
inline constexpr const Field* fields[] = {&operation, &ports};
inline constexpr Layout layout{heading("rdma.mrc.request", "Endpoint request"), 16, fields};
}  // namespace erth

namespace eeth {
inline constexpr Field operation{
    "rdma.mrc.response.operation", "Operation", {12, 2}, Display::decimal, endpoint_operations};
inline constexpr Field time{"rdma.mrc.response.time", "Echoed time", {224, 16}};
inline constexpr const Field* fields[] = {&operation, &time};
inline constexpr Layout layout{heading("rdma.mrc.response", "Endpoint response"), 36, fields};
}  // namespace eeth

/// The one header that follows the BTH of a packet that is no WRITE.
const Layout& control_layout(std::uint8_t code);
/// Where the RETH of a WRITE starts, counted from its BTH.
std::uint32_t reth_offset(const std::uint8_t* bth_bytes);

}  // namespace rdmascope::mrc
