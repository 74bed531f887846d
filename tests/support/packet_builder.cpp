#include "support/packet_builder.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string>

namespace rdmascope::test {
namespace {

bool among(int value, std::initializer_list<int> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

void put_le(Buffer& buffer, std::uint32_t value, int size) {
  for (int i = 0; i < size; ++i) buffer.push_back(value >> 8 * i);
}

Buffer ethernet_header(const Envelope& envelope, std::uint16_t type) {
  Buffer bytes;
  put(bytes, 0x020000000000U | envelope.dst, 6);
  put(bytes, 0x020000000000U | envelope.src, 6);
  if (envelope.vlan) put(bytes, 0x81000000U | envelope.pcp << 13 | *envelope.vlan, 4);
  put(bytes, type, 2);
  return bytes;
}

/// An IPv6 header, or a GRH whose GIDs map the IPv4 addresses.
void put_forty_byte_header(Buffer& bytes, const Envelope& envelope, int next, std::size_t length) {
  put(bytes, 6U << 28 | envelope.dscp << 22 | envelope.ecn << 20, 4);
  put(bytes, length << 16 | next << 8 | envelope.ttl, 4);
  const bool mapped = envelope.wire == Wire::roce_v1;
  for (const std::uint16_t host : {envelope.src, envelope.dst}) {
    put(bytes, mapped ? 0 : 0x20010db800000000U, 8);
    put(bytes, (mapped ? 0xffff0a000000U : 0) | host, 8);
  }
}

void put_ipv4_header(Buffer& bytes, const Envelope& envelope, int protocol, std::size_t length) {
  const std::size_t start = bytes.size();
  put(bytes, 0x45000000U | envelope.dscp << 18 | envelope.ecn << 16 | (20 + length), 4);
  put(bytes, std::uint32_t{envelope.ip_id} << 16 | 0x4000, 4);
  put(bytes, std::uint32_t{envelope.ttl} << 24 | protocol << 16, 4);
  put(bytes, 0x0a000000U | envelope.src, 4);
  put(bytes, 0x0a000000U | envelope.dst, 4);
  std::uint32_t sum = 0;
  for (std::size_t i = start; i < bytes.size(); i += 2) sum += bytes[i] << 8 | bytes[i + 1];
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  bytes[start + 10] = ~sum >> 8;
  bytes[start + 11] = ~sum;
}

void put_extended_headers(Buffer& bytes, const Segment& segment) {
  const int family = segment.opcode & 0xe0;
  const int operation = segment.opcode & 0x1f;
  const bool response = operation >= op::read_first && operation <= op::atomic_ack;
  if (family == op::rd || (family == op::xrc && !response)) put(bytes, 5, 4);
  if (family == op::ud || (family == op::rd && !response)) {
    put(bytes, 0x80010000'00000000U | segment.src_qp, 8);
  }
  if (operation == 0x1c) put(bytes, 2, 4);
  const bool atomic = among(operation, {op::compare_swap, op::fetch_add});
  if (atomic || among(operation, {op::write_first, op::write_only, op::write_only_immediate,
                                  op::read_request, 0x1c, 0x1d})) {
    put(bytes, segment.address, 8);
    put(bytes, segment.rkey, 4);
    if (!atomic) put(bytes, segment.dma_length != 0 ? segment.dma_length : segment.size, 4);
  }
  if (atomic) bytes.resize(bytes.size() + 16);
  if (response && operation != op::read_middle) {
    put(bytes, std::uint32_t{segment.syndrome} << 24 | (segment.msn & 0xffffff), 4);
  }
  if (operation == op::atomic_ack) put(bytes, 0, 8);
  if (among(operation, {op::send_last_immediate, op::send_only_immediate, op::write_last_immediate,
                        op::write_only_immediate, 0x16, 0x17})) {
    put(bytes, 0xabcd, 4);
  }
}

/// From the BTH to the ICRC, which is left zero.
Buffer transport_bytes(const Segment& segment) {
  const bool cnp = among(segment.opcode, {op::cnp, op::infiniband_cnp});
  const std::size_t size = cnp                       ? 16
                           : segment.payload.empty() ? segment.size
                                                     : segment.payload.size();
  const std::size_t pad = -size % 4;
  Buffer bytes;
  bytes.reserve(size + 64);
  put(bytes, std::uint32_t{segment.opcode} << 24 | pad << 20 | segment.pkey, 4);
  put(bytes, (segment.fecn ? 1U << 31 : 0) | (segment.becn || cnp ? 1U << 30 : 0) | segment.dest_qp,
      4);
  put(bytes, (segment.ack_request ? 1U << 31 : 0) | (segment.psn & 0xffffff), 4);
  if (!cnp) put_extended_headers(bytes, segment);
  const std::size_t payload_at = bytes.size();
  bytes.resize(payload_at + size + pad + 4);
  std::copy(segment.payload.begin(), segment.payload.end(), bytes.begin() + payload_at);
  return bytes;
}

/// Fills in the frame's last four bytes. `ones` are offsets from `start`.
void seal(Buffer& frame, std::size_t start, Wire wire, std::initializer_list<int> ones) {
  frame.resize(frame.size() - 4);
  const std::size_t lead = wire == Wire::infiniband ? 0 : 8;
  Buffer masked(lead + frame.size() - start, 0xff);
  std::copy(frame.begin() + start, frame.end(), masked.begin() + lead);
  for (const int offset : ones) masked[lead + offset] = 0xff;
  if (wire != Wire::roce_v2) masked[lead] |= wire == Wire::infiniband ? 0xf0 : 0x0f;
  put_le(frame, crc32_gzip_refl(0, masked.data(), masked.size()), 4);
}

void append_vcrc(Buffer& frame) {
  static const std::vector<std::uint16_t> table = [] {
    std::vector<std::uint16_t> entries;
    for (unsigned crc = 0; entries.size() < 256; crc = entries.size()) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc & 1) != 0 ? crc >> 1 ^ 0xd008 : crc >> 1;
      entries.push_back(crc);
    }
    return entries;
  }();
  unsigned crc = 0xffff;
  for (const std::uint8_t byte : frame) crc = crc >> 8 ^ table[(crc ^ byte) & 0xff];
  put_le(frame, ~crc, 2);
}

}  // namespace

void put(Buffer& buffer, std::uint64_t value, int size) {
  while (size-- > 0) buffer.push_back(value >> 8 * size);
}

Buffer operator+(Buffer head, const Buffer& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

Buffer from_hex(std::string_view text) {
  Buffer bytes;
  std::string digits;
  for (const char digit : text) {
    if (std::isxdigit(digit) != 0) digits += digit;
    if (digits.size() < 2) continue;
    bytes.push_back(std::stoi(digits, nullptr, 16));
    digits.clear();
  }
  return bytes;
}

Envelope Envelope::reversed() const {
  Envelope other = *this;
  std::swap(other.src, other.dst);
  return other;
}

Buffer build_ip_frame(const Envelope& envelope, std::uint8_t protocol, const Buffer& payload) {
  const bool ipv6 = envelope.wire == Wire::roce_v2_ipv6;
  Buffer frame = ethernet_header(envelope, ipv6 ? 0x86dd : 0x0800);
  frame.reserve(payload.size() + 64);
  (ipv6 ? put_forty_byte_header : put_ipv4_header)(frame, envelope, protocol, payload.size());
  return std::move(frame) + payload;
}

Buffer build_udp_frame(const Envelope& envelope, const Buffer& payload) {
  Buffer header;
  put(header, std::uint32_t{envelope.src_port} << 16 | envelope.dst_port, 4);
  put(header, (8 + payload.size()) << 16, 4);
  return build_ip_frame(envelope, 17, std::move(header) + payload);
}

Buffer build_tcp_frame(const Envelope& envelope, std::uint32_t sequence, std::uint32_t acknowledged,
                       const Buffer& payload, std::uint8_t flags, std::uint16_t window) {
  Buffer header;
  put(header, std::uint32_t{envelope.src_port} << 16 | envelope.dst_port, 4);
  put(header, sequence, 4);
  put(header, acknowledged, 4);
  put(header, 5U << 28 | flags << 16 | window, 4);
  put(header, 0, 4);
  return build_ip_frame(envelope, 6, std::move(header) + payload);
}

Buffer build_frame(const Envelope& envelope, const Segment& segment) {
  const Buffer transport = transport_bytes(segment);
  Buffer frame;
  if (envelope.wire == Wire::infiniband) {
    put(frame, std::uint32_t{envelope.vl} << 28 | envelope.pcp << 20 | 2 << 16 | envelope.dst, 4);
    put(frame, (8 + transport.size()) / 4 << 16 | envelope.src, 4);
    frame = std::move(frame) + transport;
    seal(frame, 0, envelope.wire, {12});
    append_vcrc(frame);
    return frame;
  }
  const std::size_t start = envelope.vlan ? 18 : 14;
  if (envelope.wire == Wire::roce_v1) {
    frame = ethernet_header(envelope, 0x8915);
    put_forty_byte_header(frame, envelope, 0x1b, transport.size());
    frame = std::move(frame) + transport;
    seal(frame, start, envelope.wire, {1, 2, 3, 7, 44});
    return frame;
  }
  frame = build_udp_frame(envelope, transport);
  if (envelope.wire == Wire::roce_v2) {
    seal(frame, start, envelope.wire, {1, 8, 10, 11, 26, 27, 32});
  } else {
    seal(frame, start, envelope.wire, {1, 2, 3, 7, 46, 47, 52});
  }
  return frame;
}

}  // namespace rdmascope::test
