#include "analysis/path/fingerprint.h"

#include "wire/infiniband/mad.h"

namespace rdmascope {
namespace {

/// Unlike Abseil's hash, this one is the same in every run, so samples chosen by it are too.
class StableHash {
 public:
  StableHash& add(std::uint64_t word) {
    const __uint128_t product = __uint128_t{value_ ^ word} * 0x9e3779b97f4a7c15;
    value_ = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
    return *this;
  }
  std::uint64_t value() { return add(0x2545f4914f6cdd1d).value_; }

 private:
  std::uint64_t value_ = 0x243f6a8885a308d3;
};

}  // namespace

bool has_extended_headers(const Packet& packet) {
  if (packet.kind != PacketKind::rdma || !packet.cut) return true;
  return !packet.headers_cut && (!is_management_qp(packet.dest_qp) || !mad::in(packet).empty());
}

std::uint64_t fingerprint(const Packet& packet, FingerprintDepth depth) {
  StableHash hash;
  hash.add(packet.src.high()).add(packet.src.low()).add(packet.dst.high()).add(packet.dst.low());
  hash.add(std::uint64_t{packet.ip_id} << 32 | packet.payload_length);
  if (packet.is_only_counted()) {
    // These words hold MRC's PSN and flags, Ultra Ethernet's PSN and contexts, and sFlow's numbers.
    const bool is_sflow = packet.kind == PacketKind::sflow;
    const Bytes header = packet.from(is_sflow ? packet.payload_at : packet.transport_at);
    for (std::size_t at = 0; at + 4 <= header.size() && at < (is_sflow ? 36U : 12U); at += 4)
      hash.add(load_be32(&header[at]));
    return hash.add(packet.trimmed ? 1 : 0).value();
  }
  if (packet.kind == PacketKind::tcp) {
    const std::uint8_t* header = packet.data + packet.transport_at;
    // The ports, the sequence and acknowledgement numbers, and the window.
    return hash.add(load_be64(header))
        .add(load_be32(header + 8))
        .add(load_be16(header + 14))
        .value();
  }
  hash.add(std::uint64_t{packet.opcode} << 48 | std::uint64_t{packet.dest_qp} << 24 |
           packet.psn.value());
  if (depth == FingerprintDepth::extended_headers) {
    hash.add(packet.virtual_address)
        .add(std::uint64_t{packet.syndrome} << 32 | packet.msn_or_src_qp);
    // Datagrams need not count their PSNs. The first 16 bytes end with the transaction ID.
    if (const Bytes message = mad::in(packet); !message.empty()) {
      hash.add(load_be32(message.data())).add(load_be64(&message[8]));
    }
  }
  return hash.value();
}

}  // namespace rdmascope
