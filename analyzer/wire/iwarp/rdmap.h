// The RDMA Protocol (RFC 5040), with atomics and immediate data (RFC 7306). Its control byte is the
// second of the DDP header; the headers here follow that header.
#pragma once

#include <array>
#include <cstdint>

#include "wire/field.h"
#include "wire/infiniband/opcode.h"

namespace rdmascope::rdmap {

enum Opcode : std::uint8_t {
  write,
  read_request,
  read_response,
  send,
  send_invalidate,
  send_solicited,
  send_solicited_invalidate,
  terminate,
  immediate,
  immediate_solicited,
  atomic_request,
  atomic_response,
  opcode_count
};

inline constexpr ValueName opcode_names[] = {
    {write, "Write"},
    {read_request, "Read Request"},
    {read_response, "Read Response"},
    {send, "Send"},
    {send_invalidate, "Send with Invalidate"},
    {send_solicited, "Send with Solicited Event"},
    {send_solicited_invalidate, "Send with Solicited Event and Invalidate"},
    {terminate, "Terminate"},
    {immediate, "Immediate Data"},
    {immediate_solicited, "Immediate Data with Solicited Event"},
    {atomic_request, "Atomic Request"},
    {atomic_response, "Atomic Response"}};

// These three are counted from the start of the DDP header.
inline constexpr Field version{"rdma.rdmap.version", "Version", {8, 2}};
inline constexpr Field opcode{
    "rdma.rdmap.opcode", "Opcode", {12, 4}, Display::decimal, opcode_names};
inline constexpr Field invalidate_stag{
    "rdma.rdmap.invalidate_stag", "STag to invalidate", {16, 32}, Display::hex};
inline constexpr const Field* fields[] = {&version, &opcode};
inline constexpr Layout layout{heading("rdma.rdmap", "RDMAP"), 2, fields};
inline constexpr Field payload_length{"rdma.rdmap.payload_length", "Payload length", {0, 16}};

inline constexpr Field request_in{
    "rdma.rdmap.request_in", "Answers the request in frame", {0, 32}, Display::frame};

inline constexpr Field sink_stag{"rdma.rdmap.sink_stag", "Sink STag", {0, 32}, Display::hex};
inline constexpr Field sink_offset{"rdma.rdmap.sink_offset", "Sink offset", {32, 64}, Display::hex};
inline constexpr Field read_size{"rdma.rdmap.read_size", "Size", {96, 32}};
inline constexpr Field source_stag{
    "rdma.rdmap.source_stag", "Source STag", {128, 32}, Display::hex};
inline constexpr Field source_offset{
    "rdma.rdmap.source_offset", "Source offset", {160, 64}, Display::hex};
inline constexpr const Field* read_fields[] = {&sink_stag, &sink_offset, &read_size, &source_stag,
                                               &source_offset};
inline constexpr Layout read_layout{heading("rdma.rdmap.read", "Read Request"), 28, read_fields};

inline constexpr Field immediate_data{
    "rdma.rdmap.immediate.data", "Immediate data", {0, 64}, Display::hex};
inline constexpr const Field* immediate_fields[] = {&immediate_data};
inline constexpr Layout immediate_layout{heading("rdma.rdmap.immediate", "Immediate Data"), 8,
                                         immediate_fields};

namespace atomic {
inline constexpr ValueName operation_names[] = {{0, "FetchAdd"}, {2, "CmpSwap"}};
inline constexpr Field operation{
    "rdma.rdmap.atomic.operation", "Operation", {28, 4}, Display::decimal, operation_names};
inline constexpr Field id{"rdma.rdmap.atomic.id", "Request identifier", {32, 32}};
inline constexpr Field stag{"rdma.rdmap.atomic.stag", "STag", {64, 32}, Display::hex};
inline constexpr Field offset{"rdma.rdmap.atomic.offset", "Offset", {96, 64}, Display::hex};
inline constexpr Field value{
    "rdma.rdmap.atomic.value", "Add or swap value", {160, 64}, Display::hex};
inline constexpr Field mask{"rdma.rdmap.atomic.mask", "Add or swap mask", {224, 64}, Display::hex};
inline constexpr Field compare{
    "rdma.rdmap.atomic.compare", "Compare value", {288, 64}, Display::hex};
inline constexpr Field compare_mask{
    "rdma.rdmap.atomic.compare_mask", "Compare mask", {352, 64}, Display::hex};
inline constexpr const Field* request_fields[] = {&operation, &id,   &stag,    &offset,
                                                  &value,     &mask, &compare, &compare_mask};
inline constexpr Layout request_layout{heading("rdma.rdmap.atomic", "Atomic Request"), 52,
                                       request_fields};

inline constexpr Field answered_id{"rdma.rdmap.atomic_response.id", "Request identifier", {0, 32}};
inline constexpr Field original{
    "rdma.rdmap.atomic_response.original", "Original value", {32, 64}, Display::hex};
inline constexpr const Field* response_fields[] = {&answered_id, &original};
inline constexpr Layout response_layout{heading("rdma.rdmap.atomic_response", "Atomic Response"),
                                        12, response_fields};
}  // namespace atomic

inline constexpr std::uint32_t queue_count = 4;

struct OpcodeRow {
  Verb verb = Verb::other;
  /// Belongs to the stream of the host that it is sent to.
  bool answers = false;
  bool tagged = false;
  bool invalidates = false;
  bool has_payload = false;
  std::uint8_t queue = 0;
  /// If set, all that follows the DDP header.
  const Layout* body = nullptr;
};

/// By opcode, reserved ones included.
inline constexpr std::array<OpcodeRow, 16> opcode_table{{
    {.verb = Verb::write, .tagged = true, .has_payload = true},
    {.verb = Verb::read, .queue = 1, .body = &read_layout},
    {.verb = Verb::read, .answers = true, .tagged = true, .has_payload = true},
    {.verb = Verb::send, .has_payload = true},
    {.verb = Verb::send, .invalidates = true, .has_payload = true},
    {.verb = Verb::send, .has_payload = true},
    {.verb = Verb::send, .invalidates = true, .has_payload = true},
    {.answers = true, .queue = 2},
    {.verb = Verb::send, .body = &immediate_layout},
    {.verb = Verb::send, .body = &immediate_layout},
    {.verb = Verb::atomic, .queue = 1, .body = &atomic::request_layout},
    {.verb = Verb::atomic, .answers = true, .queue = 3, .body = &atomic::response_layout},
}};

}  // namespace rdmascope::rdmap
