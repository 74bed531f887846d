// Ultra Ethernet Transport 1.0: its packet delivery and semantic headers. The layouts are those of
// the consortium's reference provider, and were not checked against the specification.
#pragma once

#include <cstdint>
#include <span>

#include "wire/field.h"

namespace rdmascope::uet {

inline constexpr std::uint16_t port = 4793;
/// The reference provider's own choices. Over bare IP an entropy header comes first.
inline constexpr std::uint16_t reference_port = 49150;
inline constexpr std::uint8_t ip_protocol = 253;
inline constexpr std::uint32_t entropy_header_size = 4;

inline constexpr ValueName type_names[] = {
    {2, "Unordered request"},
    {3, "Ordered request"},
    {4, "Idempotent request"},
    {5, "Idempotent response"},
    {6, "Datagram"},
    {7, "ACK"},
    {8, "ACK with congestion state"},
    {9, "ACK with extended congestion state"},
    {10, "NACK"},
    {11, "Control"},
    {12, "NACK with extended congestion state"},
    {13, "Unordered request with congestion state"},
    {14, "Ordered request with congestion state"},
};
inline constexpr ValueName next_header_names[] = {
    {0, "None"},
    {1, "Small request"},
    {2, "Medium request"},
    {3, "Standard request"},
    {4, "Response"},
    {5, "Response with data"},
    {6, "Small response with data"},
};
inline constexpr ValueName control_names[] = {
    {0, "None"},           {1, "ACK request"},   {2, "Clear"}, {3, "Clear request"},
    {4, "Close"},          {5, "Close request"}, {6, "Probe"}, {7, "Credit"},
    {8, "Credit request"}, {9, "Negotiation"},
};
inline constexpr ValueName nack_reasons[] = {
    {0x01, "trimmed"},
    {0x02, "trimmed at the last hop"},
    {0x03, "ACK trimmed"},
    {0x04, "no context"},
    {0x05, "no congestion context"},
    {0x06, "no bitmap"},
    {0x07, "no buffer"},
    {0x08, "no room for a guaranteed response"},
    {0x09, "no message state"},
    {0x0a, "no resource"},
    {0x0b, "outside the window"},
    {0x0d, "out of order"},
    {0x0e, "unknown context"},
    {0x0f, "header mismatch"},
    {0x10, "closing"},
    {0x11, "closing in error"},
    {0x12, "packet never came"},
    {0x13, "stored response gone"},
    {0x14, "ACK needs data"},
    {0x15, "bad SYN"},
    {0x16, "mode mismatch"},
    {0x17, "new first PSN"},
    {0x18, "still processing"},
    {0x19, "unexpected event"},
    {0x1a, "receiver infers loss"},
};
inline constexpr ValueName operation_names[] = {
    {0, "None"},
    {1, "Write"},
    {2, "Read"},
    {3, "Atomic"},
    {4, "Fetching atomic"},
    {5, "Send"},
    {6, "Rendezvous send"},
    {7, "Datagram send"},
    {8, "Deferrable send"},
    {9, "Tagged send"},
    {10, "Tagged rendezvous send"},
    {11, "Tagged deferrable send"},
    {12, "Ready to restart"},
    {13, "Tagged atomic"},
    {14, "Tagged fetching atomic"},
    {15, "Error"},
};
inline constexpr ValueName response_names[] = {
    {0, "Default"}, {1, "Response"}, {2, "Response with data"}, {3, "No response"}};
inline constexpr ValueName return_codes[] = {
    {0x01, "Success"},     {0x05, "No match"},      {0x06, "Unsupported"}, {0x17, "No permission"},
    {0x19, "Bad index"},   {0x1a, "Bad process"},   {0x1b, "Bad job"},     {0x1c, "Bad key"},
    {0x1d, "Bad address"}, {0x1f, "Undeliverable"}, {0x22, "Too long"},    {0x24, "Dropped"},
};
inline constexpr ValueName algorithm_names[] = {{0, "NSCC"}, {1, "Credit"}};

inline constexpr Field protocol = heading("rdma.uet", "Ultra Ethernet packet delivery");
inline constexpr Field entropy{"rdma.uet.entropy", "Entropy", {0, 16}, Display::hex};
inline constexpr Field type{"rdma.uet.type", "Type", {0, 5}, Display::decimal, type_names};
inline constexpr Field next_header{
    "rdma.uet.next_header", "Next header", {5, 4}, Display::decimal, next_header_names};
inline constexpr Field control_type{
    "rdma.uet.control", "Control type", {5, 4}, Display::decimal, control_names};
inline constexpr Field ecn_echo{"rdma.uet.ecn_echo", "Echoes an ECN mark", {10, 1}, Display::flag};
inline constexpr Field resent{"rdma.uet.retransmission", "Retransmission", {11, 1}, Display::flag};
inline constexpr Field answers_resend{
    "rdma.uet.answers_retransmission", "Answers a retransmission", {11, 1}, Display::flag};
inline constexpr Field ack_request{
    "rdma.uet.ack_req", "Acknowledge request", {12, 1}, Display::flag};
inline constexpr Field answers_probe{
    "rdma.uet.answers_probe", "Answers a probe", {12, 1}, Display::flag};
inline constexpr Field syn{"rdma.uet.syn", "Opens its context", {13, 1}, Display::flag};
inline constexpr Field nack_reason{
    "rdma.uet.nack.reason", "Reason", {16, 8}, Display::decimal, nack_reasons};
inline constexpr Field psn_offset{"rdma.uet.psn_offset",
                                  "Signed offset of the PSN that is cleared or acknowledged",
                                  {16, 16},
                                  Display::hex};
inline constexpr Field psn{"rdma.uet.psn", "PSN or packet ID", {32, 32}};
inline constexpr Field src_context{"rdma.uet.src_pdc", "Source context", {64, 16}};
inline constexpr Field dst_context{
    "rdma.uet.dst_pdc", "Destination context, unless it opens one", {80, 16}};
inline constexpr Field value{"rdma.uet.value", "Value", {96, 32}, Display::hex};
inline constexpr Field algorithm{
    "rdma.uet.algorithm", "Congestion control", {96, 4}, Display::decimal, algorithm_names};
inline constexpr Field bitmap_offset{
    "rdma.uet.bitmap_offset", "Signed offset of the bitmap", {112, 16}, Display::hex};
inline constexpr Field bitmap{"rdma.uet.bitmap", "Bitmap of arrivals", {128, 64}, Display::hex};
inline constexpr Field out_of_order{
    "rdma.uet.out_of_order", "Packets held out of order", {240, 16}};

inline constexpr const Field* request_fields[] = {&type,        &next_header, &resent,
                                                  &ack_request, &syn,         &psn_offset,
                                                  &psn,         &src_context, &dst_context};
inline constexpr const Field* idempotent_fields[] = {&type, &next_header, &ecn_echo, &resent, &psn};
inline constexpr const Field* datagram_fields[] = {&type, &next_header};
inline constexpr const Field* ack_fields[] = {
    &type,        &next_header, &ecn_echo,  &answers_resend, &answers_probe, &psn_offset,  &psn,
    &src_context, &dst_context, &algorithm, &bitmap_offset,  &bitmap,        &out_of_order};
inline constexpr const Field* nack_fields[] = {&type,           &next_header, &ecn_echo,
                                               &answers_resend, &nack_reason, &psn,
                                               &src_context,    &dst_context, &value};
inline constexpr const Field* control_fields[] = {
    &type, &control_type, &resent, &ack_request, &syn, &psn, &src_context, &dst_context, &value};

/// Like a Layout, but several share one heading.
struct Form {
  const Field& heading;
  std::uint16_t size;
  /// Those that lie past its size are not in this form.
  std::span<const Field* const> fields;
};

enum class Role : std::uint8_t { request, connectionless, ack, nack, control };

struct Delivery {
  std::uint8_t type;
  Role role;
  Form layout;
};

/// Type 1 is an encrypted packet, which shows nothing more.
inline constexpr Delivery deliveries[] = {
    {2, Role::request, {protocol, 12, request_fields}},
    {3, Role::request, {protocol, 12, request_fields}},
    {4, Role::connectionless, {protocol, 8, idempotent_fields}},
    {5, Role::ack, {protocol, 8, idempotent_fields}},
    {6, Role::connectionless, {protocol, 4, datagram_fields}},
    {7, Role::ack, {protocol, 12, ack_fields}},
    {8, Role::ack, {protocol, 32, ack_fields}},
    {9, Role::ack, {protocol, 40, ack_fields}},
    {10, Role::nack, {protocol, 16, nack_fields}},
    {11, Role::control, {protocol, 16, control_fields}},
    {12, Role::nack, {protocol, 32, nack_fields}},
    {13, Role::request, {protocol, 16, request_fields}},
    {14, Role::request, {protocol, 16, request_fields}},
};

/// Null for a type that we cannot read.
constexpr const Delivery* delivery_of(std::uint8_t code) {
  for (const Delivery& delivery : deliveries) {
    if (delivery.type == code) return &delivery;
  }
  return nullptr;
}

namespace request {
inline constexpr Field title = heading("rdma.uet.request", "Ultra Ethernet request");
inline constexpr Field opcode{
    "rdma.uet.request.opcode", "Opcode", {2, 6}, Display::decimal, operation_names};
inline constexpr Field last{"rdma.uet.request.last", "Ends its message", {14, 1}, Display::flag};
inline constexpr Field first{
    "rdma.uet.request.first", "Starts its message", {15, 1}, Display::flag};
inline constexpr Field message{"rdma.uet.request.message", "Message ID", {16, 16}};
inline constexpr Field job{"rdma.uet.request.job", "Job ID", {40, 24}};
inline constexpr Field process{"rdma.uet.request.process", "Process", {68, 12}};
inline constexpr Field resource{"rdma.uet.request.resource", "Resource index", {84, 12}};
inline constexpr Field offset{"rdma.uet.request.offset", "Buffer offset", {96, 64}, Display::hex};
inline constexpr Field initiator{"rdma.uet.request.initiator", "Initiator", {160, 32}};
inline constexpr Field key{"rdma.uet.request.key", "Key or match bits", {192, 64}, Display::hex};
inline constexpr Field length{"rdma.uet.request.length", "Message length", {320, 32}};
inline constexpr const Field* short_fields[] = {&opcode, &last, &first, &job, &process, &resource};
inline constexpr const Field* fields[] = {&opcode,    &last,    &first,    &message,
                                          &job,       &process, &resource, &offset,
                                          &initiator, &key,     &length};
}  // namespace request

namespace response {
inline constexpr Field title = heading("rdma.uet.response", "Ultra Ethernet response");
inline constexpr Field opcode{
    "rdma.uet.response.opcode", "Opcode", {2, 6}, Display::decimal, response_names};
inline constexpr Field code{
    "rdma.uet.response.code", "Return code", {10, 6}, Display::decimal, return_codes};
inline constexpr Field message{"rdma.uet.response.message", "Message ID", {16, 16}};
inline constexpr Field job{"rdma.uet.response.job", "Job ID", {40, 24}};
inline constexpr const Field* short_fields[] = {&opcode, &code};
inline constexpr const Field* fields[] = {&opcode, &code, &message, &job};
}  // namespace response

/// By next header, from 1.
inline constexpr Form semantic_layouts[] = {
    {request::title, 20, request::short_fields}, {request::title, 32, request::short_fields},
    {request::title, 44, request::fields},       {response::title, 12, response::fields},
    {response::title, 20, response::fields},     {response::title, 12, response::short_fields},
};

}  // namespace rdmascope::uet
