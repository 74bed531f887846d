// Builds frames byte by byte, sharing no code with the decoder.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "capture/frame.h"

namespace rdmascope::test {

using Buffer = std::vector<std::uint8_t>;

/// Appends the low `size` bytes of `value`, most significant first.
void put(Buffer& buffer, std::uint64_t value, int size);
Buffer operator+(Buffer head, const Buffer& tail);
/// Ignores anything but hex digits.
Buffer from_hex(std::string_view text);

enum class Wire { roce_v2, roce_v2_ipv6, roce_v1, infiniband };

/// Host n is 02:00:00:00:hi:lo, 10.0.hi.lo, 2001:db8::n or LID n.
struct Envelope {
  Wire wire = Wire::roce_v2;
  std::uint16_t src = 1;
  std::uint16_t dst = 2;
  std::uint16_t src_port = 0xc000;
  std::uint16_t dst_port = 4791;
  std::uint16_t ip_id = 0;
  std::uint8_t dscp = 26;
  std::uint8_t ecn = 2;
  std::uint8_t ttl = 64;
  std::optional<std::uint16_t> vlan;
  /// The service level on native InfiniBand.
  std::uint8_t pcp = 0;
  std::uint8_t vl = 0;

  /// The same path, the other way.
  Envelope reversed() const;
};

namespace op {
enum : std::uint8_t {
  send_first = 0x00,
  send_middle,
  send_last,
  send_last_immediate,
  send_only,
  send_only_immediate,
  write_first,
  write_middle,
  write_last,
  write_last_immediate,
  write_only,
  write_only_immediate,
  read_request,
  read_first,
  read_middle,
  read_last,
  read_only,
  ack,
  atomic_ack,
  compare_swap,
  fetch_add,
  /// Add one of these to an operation.
  uc = 0x20,
  rd = 0x40,
  ud = 0x60,
  xrc = 0xa0,
  infiniband_cnp = 0x80,
  cnp = 0x81,
};
}  // namespace op

/// The extended headers follow from the opcode.
struct Segment {
  std::uint8_t opcode = op::write_only;
  std::uint32_t dest_qp = 0x12;
  std::uint32_t psn = 0;
  /// Bytes of filler, used when `payload` is empty.
  std::uint32_t size = 0;
  Buffer payload;
  bool ack_request = false;
  bool fecn = false;
  bool becn = false;
  std::uint16_t pkey = 0xffff;
  std::uint64_t address = 0x1000;
  std::uint32_t rkey = 0x77;
  std::uint32_t dma_length = 0;
  std::uint8_t syndrome = 0x1f;
  std::uint32_t msn = 0;
  std::uint32_t src_qp = 1;
};

/// An Ethernet frame, or for Wire::infiniband an LRH through VCRC. The CRCs are right.
Buffer build_frame(const Envelope& envelope, const Segment& segment);
/// An Ethernet frame with any IP payload. `envelope.wire` picks IPv4 or IPv6.
Buffer build_ip_frame(const Envelope& envelope, std::uint8_t protocol, const Buffer& payload);
Buffer build_udp_frame(const Envelope& envelope, const Buffer& payload);
Buffer build_tcp_frame(const Envelope& envelope, std::uint32_t sequence, std::uint32_t acknowledged,
                       const Buffer& payload, std::uint8_t flags = 0x10,
                       std::uint16_t window = 0xffff);

constexpr LinkType link_type_of(Wire wire) {
  return wire == Wire::infiniband ? LinkType::infiniband : LinkType::ethernet;
}

}  // namespace rdmascope::test
