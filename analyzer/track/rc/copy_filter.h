// Finds copies of packets that have no place in a lane: ACKs, CNPs, datagrams.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <vector>

#include "model/totals.h"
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

  const void* place_of(const Packet& packet, std::uint64_t scope) const {
    return &pairs_[pair_of(packet, scope)];
  }

  /// The original's frame if `packet` is a copy; else 0. `scope` tells its flow from others.
  /// `grounds_of()` gives the Grounds, and is asked only if a like packet has been seen.
  template <typename GroundsOf>
  FrameNumber original_of(const Packet& packet, std::uint64_t scope, GroundsOf grounds_of) {
    const std::uint32_t signature = hash_of(packet, scope) >> 33;
    auto& [newer, older] = pairs_[pair_of(packet, scope)];
    if (newer.signature == signature || older.signature == signature) [[unlikely]] {
      Entry& entry = older.signature == signature ? older : newer;
      const Grounds grounds = grounds_of();
      const bool sure = grounds.ids_vary || (grounds.doubled && !entry.copied);
      const Nanos lag = std::abs(packet.time - entry.time);
      if (entry.frame != 0 &&
          (sure ? lag <= sure_copy_window : grounds.unrepeatable && lag <= likely_copy_window)) {
        entry.copied = true;
        return entry.frame;
      }
      // The packet takes the place of its like.
      if (&entry == &newer) newer = older;
    }
    older = newer;
    newer = {packet.time, packet.frame, signature & 0x7fffffff, false};
    return 0;
  }

 private:
  struct Entry {
    Nanos time;
    FrameNumber frame;
    std::uint32_t signature : 31;
    std::uint32_t copied : 1;
  };
  struct Pair {
    Entry newer;
    Entry older;
  };
  static constexpr int pair_bits = 12;

  /// Cheaper than the signature, since looking ahead works it out too.
  static std::size_t pair_of(const Packet& packet, std::uint64_t scope) {
    const std::uint64_t parts = scope * 0x2545f491 + (std::uint64_t{packet.ip_id} << 32) +
                                (std::uint64_t{packet.payload_length} << 48) +
                                (packet.syndrome << 23) + packet.psn.value();
    return parts * 0x9e3779b97f4a7c15 >> (64 - pair_bits);
  }

  static std::uint64_t hash_of(const Packet& packet, std::uint64_t scope) {
    return mix(
        scope ^ std::uint64_t{packet.msn_or_src_qp} << 32 ^ std::uint64_t{packet.syndrome} << 56,
        packet.psn.value() | std::uint64_t{packet.opcode} << 24 |
            std::uint64_t{packet.ip_id} << 32 | std::uint64_t{packet.payload_length} << 48);
  }

  std::vector<Pair> pairs_ = std::vector<Pair>(1 << pair_bits);
};

}  // namespace rdmascope
