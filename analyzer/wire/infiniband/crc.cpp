#include "wire/infiniband/crc.h"

#include <isa-l/crc.h>

#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "wire/infiniband/bth.h"
#include "wire/infiniband/route_headers.h"

namespace rdmascope {
namespace {

/// CRC-32 of the eight 0xff bytes that stand in for the LRH.
constexpr std::uint32_t crc_of_masked_lrh = 0x2144df1c;
constexpr std::uint32_t udp_header_size = 8;

using VcrcTables = std::array<std::array<std::uint16_t, 256>, 8>;

/// Table k advances a byte through k further bytes, so that eight are summed at a time.
constexpr VcrcTables build_vcrc_tables() {
  constexpr std::uint16_t reflected_polynomial = 0xd008;
  VcrcTables tables{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    unsigned crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit)
        crc = crc >> 1 ^ ((crc & 1) != 0 ? reflected_polynomial : 0);
      table[byte] = crc;
    }
  }
  return tables;
}
constexpr VcrcTables vcrc_tables = build_vcrc_tables();

/// Sets to ones the fields of a GRH or an IP header that change on the way.
void mask_network_header(std::uint8_t* header, bool ipv4) {
  if (ipv4) {
    header[1] = header[8] = header[10] = header[11] = 0xff;
  } else {
    header[0] |= 0x0f;
    header[1] = header[2] = header[3] = header[7] = 0xff;
  }
}

/// Nearly all RoCE is IPv4 without options. Masking in registers spares the CRC's vector loads
/// from waiting on single-byte stores, which costs more than the CRC of an ACK.
std::uint32_t plain_ipv4_icrc(const std::uint8_t* ip, std::uint32_t length) {
  using Block = std::uint8_t __attribute__((vector_size(16)));
  constexpr Block masks[] = {{0, 0xff, 0, 0, 0, 0, 0, 0, 0xff, 0, 0xff, 0xff, 0, 0, 0, 0},
                             {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0, 0, 0, 0},
                             {0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}};
  std::array<Block, 3> masked;
  for (std::size_t i = 0; i < masked.size(); ++i)
    masked[i] = load_le<Block>(ip + 16 * i) | masks[i];
  const std::uint32_t head = std::min<std::uint32_t>(length, sizeof masked);
  const std::uint32_t crc = crc32_gzip_refl(
      crc_of_masked_lrh, reinterpret_cast<const std::uint8_t*>(masked.data()), head);
  return length == head ? crc : crc32_gzip_refl(crc, ip + head, length - head);
}

}  // namespace

bool has_good_plain_ipv4_icrc(const std::uint8_t* ip, std::uint32_t ip_length) {
  // Bytes that end with their own CRC-32 always sum to this. An ACK is then three whole blocks,
  // which are quicker to sum than its 44 bytes alone.
  constexpr std::uint32_t residue = 0x2144df1c;
  return plain_ipv4_icrc(ip, ip_length) == residue;
}

std::uint32_t icrc_offset(const Packet& packet) {
  return packet.payload_at + packet.payload_length +
         read<bth::pad_count>(packet.data + packet.transport_at);
}

std::uint32_t compute_icrc(const Packet& packet, std::uint32_t icrc_at) {
  const bool routed = packet.network_at != Packet::absent;
  const std::uint32_t start = routed ? packet.network_at : packet.link_at;
  const std::uint8_t* bytes = packet.data + start;
  const std::uint32_t bth_at = packet.transport_at - start;
  const std::uint32_t length = icrc_at - start;
  const bool over_udp = packet.carrier == Carrier::roce_v2;
  if (over_udp && bytes[0] == 0x45 && start + 48 <= packet.captured_length) {
    return plain_ipv4_icrc(bytes, length);
  }

  // The copy covers the fixed network header; options and extension headers are summed in place.
  std::array<std::uint8_t, grh::layout.size> first;
  const bool ipv4 = over_udp && bytes[0] >> 4 == 4;
  const std::uint32_t first_size = !routed ? lrh::layout.size : ipv4 ? 20 : grh::layout.size;
  std::memcpy(first.data(), bytes, first_size);
  if (routed) {
    mask_network_header(first.data(), ipv4);
  } else {
    first[0] |= 0xf0;
  }
  std::array<std::uint8_t, udp_header_size + bth::layout.size> last;
  std::memcpy(last.data(), bytes + bth_at - udp_header_size, last.size());
  last[6] = last[7] = last[udp_header_size + 4] = 0xff;
  const std::uint32_t skipped = over_udp ? 0 : udp_header_size;
  const std::uint32_t options = bth_at - first_size - (udp_header_size - skipped);

  std::uint32_t crc = crc32_gzip_refl(routed ? crc_of_masked_lrh : 0, first.data(), first_size);
  if (options != 0) crc = crc32_gzip_refl(crc, bytes + first_size, options);
  crc = crc32_gzip_refl(crc, last.data() + skipped, last.size() - skipped);
  const std::uint32_t summed = bth_at + bth::layout.size;
  return crc32_gzip_refl(crc, bytes + summed, length - summed);
}

std::uint16_t compute_vcrc(Bytes bytes) {
  std::uint16_t crc = 0xffff;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const std::uint64_t word = load_le<std::uint64_t>(bytes.data()) ^ crc;
    crc = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) crc ^= vcrc_tables[7 - i][word >> 8 * i & 0xff];
  }
  for (const std::uint8_t byte : bytes) crc = crc >> 8 ^ vcrc_tables[0][(crc ^ byte) & 0xff];
  return ~crc;
}

std::optional<std::uint16_t> port_that_repairs_icrc(const Packet& packet) {
  if (packet.carrier != Carrier::roce_v2 || packet.icrc != CrcStatus::bad) return std::nullopt;
  const std::uint32_t icrc_at = icrc_offset(packet);
  std::vector<std::uint8_t> bytes(packet.data, packet.data + packet.captured_length);
  Packet trial = packet;
  trial.data = bytes.data();
  const std::uint32_t computed = compute_icrc(trial, icrc_at);

  // A CRC is linear: each bit of the port flips a fixed set of its bits.
  std::array<std::uint32_t, 16> effect{};
  for (unsigned bit = 0; bit < effect.size(); ++bit) {
    std::uint8_t& byte = bytes[packet.transport_at - udp_header_size + 1 - bit / 8];
    byte ^= 1U << bit % 8;
    effect[bit] = compute_icrc(trial, icrc_at) ^ computed;
    byte ^= 1U << bit % 8;
  }
  std::uint32_t error = computed ^ load_le<std::uint32_t>(packet.data + icrc_at);
  for (unsigned step = 1; step <= 0xffff; ++step) {
    error ^= effect[std::countr_zero(step)];
    if (error == 0) return packet.src_port ^ step ^ step >> 1;
  }
  return std::nullopt;
}

}  // namespace rdmascope
