// Finds copies of packets that have no place in a lane: ACKs, CNPs, datagrams.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <vector>

#include "track/totals.h"
#include "wire/packet.h"

namespace rdmascope {

/// How far a copy may trail its original: when an IP ID or a capture full of copies vouches for
/// it; when nothing but the silence of the receiver does; and when nothing does.
inline constexpr Nanos sure_copy_window = 10 * millisecond;
inline constexpr Nanos likely_copy_window = 250 * microsecond;
inline constexpr Nanos bare_copy_window = microsecond;

inline bool mostly_doubled(const Totals& totals) {
  return totals.duplicated_packets * 5 > totals.rdma_packets;
}

inline std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  const __uint128_t product = __uint128_t{a ^ 0x9e3779b97f4a7c15} * (b ^ 0xd6e8feb86659fd93);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

class CopyFilter {
 public:
  struct Grounds {
    /// The sender varies its IP IDs, so no two packets of its own are alike.
    bool ids_vary = false;
    /// The sender had no reason to send the same again.
    bool unrepeatable = false;
    /// Much of this traffic is doubled.
    bool doubled = false;
  };

  /// The original's frame if `packet` is a copy; else 0. `scope` tells its flow from others.
  FrameNumber original_of(const Packet& packet, std::uint64_t scope, Grounds grounds) {
    const std::uint64_t hash = mix(
        scope ^ std::uint64_t{packet.msn_or_src_qp} << 32 ^ std::uint64_t{packet.syndrome} << 56,
        packet.psn.value() | std::uint64_t{packet.opcode} << 24 |
            std::uint64_t{packet.ip_id} << 32 | std::uint64_t{packet.payload_length} << 48);
    const std::uint32_t signature = hash >> 33;
    // Of two places, the one that has this packet, or else the older.
    Entry* pair = &entries_[hash % (size / 2) * 2];
    const bool second_place = pair[1].signature == signature ||
                              (pair[0].signature != signature && pair[1].frame < pair[0].frame);
    Entry& entry = pair[second_place ? 1 : 0];
    if (entry.signature == signature && entry.frame != 0) {
      const bool sure = grounds.ids_vary || (grounds.doubled && !entry.copied);
      const Nanos lag = std::abs(packet.time - entry.time);
      if (sure ? lag <= sure_copy_window : grounds.unrepeatable && lag <= likely_copy_window) {
        entry.copied = true;
        return entry.frame;
      }
    }
    entry = {packet.time, packet.frame, signature & 0x7fffffff, false};
    return 0;
  }

 private:
  struct Entry {
    Nanos time;
    FrameNumber frame;
    std::uint32_t signature : 31;
    std::uint32_t copied : 1;
  };
  static constexpr std::size_t size = 8192;
  std::vector<Entry> entries_ = std::vector<Entry>(size);
};

}  // namespace rdmascope
