// Finds copies of packets that have no place in a PSN window: ACKs, CNPs, datagrams.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "track/rc/history.h"
#include "wire/packet.h"

namespace rdmascope {

// How far a copy may trail its original.
/// Where an IP ID, or a pair of hosts whose traffic is mostly doubled, vouches for the copy.
inline constexpr Nanos sure_copy_window = 10 * millisecond;
/// Where the sender had no reason to send the same again.
inline constexpr Nanos likely_copy_window = 250 * microsecond;
/// Where nothing speaks for a copy but its haste.
inline constexpr Nanos bare_copy_window = microsecond;

inline std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  const __uint128_t product = __uint128_t{a ^ 0x9e3779b97f4a7c15} * (b ^ 0xd6e8feb86659fd93);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

/// The signatures of the latest such packets from one host to another.
class CopyFilter {
 public:
  struct Grounds {
    /// The sender varies its IP IDs, so no two packets of its own are alike.
    bool ids_vary = false;
    /// The sender had no reason to send the same again.
    bool unrepeatable = false;
    /// Much of the traffic between these hosts is doubled.
    bool doubled = false;
  };

  explicit CopyFilter(HistoryBudget& budget) : buckets_{budget} {}

  /// `scope` tells the packet's flow from others.
  static std::uint32_t signature_of(const Packet& packet, std::uint64_t scope) {
    return mix(
        scope ^ std::uint64_t{packet.msn_or_src_qp} << 32 ^ std::uint64_t{packet.syndrome} << 56,
        packet.psn.value() | std::uint64_t{packet.opcode} << 24 |
            std::uint64_t{packet.ip_id} << 32 | std::uint64_t{packet.payload_length} << 48);
  }
  const void* place_of(std::uint32_t signature) const { return buckets_.address_of(signature); }

  /// The original's frame if `packet` is a copy; else 0. `grounds_of()` gives the Grounds, and is
  /// asked only if a packet with that signature has been seen.
  template <typename GroundsOf>
  FrameNumber original_of(const Packet& packet, std::uint32_t signature, GroundsOf grounds_of) {
    if (buckets_.capacity() == 0 || would_forget_early(buckets_[signature].older, packet.time))
        [[unlikely]]
      grow();
    auto& [newer, older] = buckets_[signature];
    if (newer.signature == signature || older.signature == signature) [[unlikely]] {
      Entry& entry = older.signature == signature ? older : newer;
      const Grounds grounds = grounds_of();
      const bool sure = grounds.ids_vary || (grounds.doubled && !entry.copied);
      const Nanos lag = std::abs(packet.time - entry.time);
      if (entry.frame != 0 &&
          (sure ? lag <= sure_copy_window : grounds.unrepeatable && lag <= likely_copy_window)) {
        entry.copied = expects_copies_ = true;
        return entry.frame;
      }
      // Replace the entry that has the same signature.
      if (&entry == &newer) newer = older;
    }
    older = newer;
    newer = {packet.time, packet.frame, signature, false};
    return 0;
  }

  /// Other packets between these hosts have been copied, so look further back from now on.
  void expect_copies() { expects_copies_ = true; }

 private:
  struct Entry {
    Nanos time;
    FrameNumber frame;
    std::uint32_t signature;
    bool copied;
  };
  struct Bucket {
    Entry newer;
    Entry older;
  };

  /// Until these hosts have had a copy, their filter stays small enough for the cache.
  bool would_forget_early(const Entry& oldest, Nanos now) const {
    return buckets_.capacity() < (expects_copies_ ? 4'096 : 64) && oldest.frame != 0 &&
           !oldest.copied &&
           now - oldest.time < (expects_copies_ ? sure_copy_window : likely_copy_window);
  }
  [[gnu::noinline]] void grow();

  Ring<Bucket> buckets_;
  bool expects_copies_ = false;
};

}  // namespace rdmascope
