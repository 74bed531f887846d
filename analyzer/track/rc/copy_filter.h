// Finds copies of packets that have no place in a PSN window: ACKs, CNPs, datagrams.
#pragma once

#include <algorithm>
#include <array>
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

  /// `scope` tells the packet's flow from others. The high half picks a bucket, and the low half is
  /// compared within it.
  static std::uint64_t signature_of(const Packet& packet, std::uint64_t scope) {
    const std::uint64_t fields = mix(
        scope ^ std::uint64_t{packet.msn_or_src_qp} << 32 ^ std::uint64_t{packet.syndrome} << 56,
        packet.psn.value() | std::uint64_t{packet.opcode} << 24 |
            std::uint64_t{packet.ip_id} << 32 | std::uint64_t{packet.payload_length} << 48);
    return mix(fields, scope);
  }
  void prefetch_bucket(std::uint64_t signature) const {
    prefetch<sizeof(Bucket)>(buckets_.address_of(signature >> 32));
  }

  /// The original's frame if `packet` is a copy; else 0. `grounds_of()` gives the Grounds, and is
  /// asked only if a packet with that signature has been seen.
  template <typename GroundsOf>
  FrameNumber original_of(const Packet& packet, std::uint64_t whole_signature,
                          GroundsOf grounds_of) {
    const auto signature = static_cast<std::uint32_t>(whole_signature);
    const std::uint64_t home = (whole_signature >> 32) % most_buckets;
    if (buckets_.empty() || would_forget_early(buckets_[home], packet.time)) [[unlikely]]
      grow();
    Bucket& bucket = buckets_[home];
    const auto alike = std::find(bucket.signatures.begin(), bucket.signatures.end(), signature);
    if (alike == bucket.signatures.end()) [[likely]] {
      bucket.add(signature, {packet.time, packet.frame, home});
      return 0;
    }
    Sighting& earlier = bucket.sightings[alike - bucket.signatures.begin()];
    const Grounds grounds = grounds_of();
    const bool sure = grounds.ids_vary || (grounds.doubled && !earlier.copied);
    const Nanos lag = std::abs(packet.time - earlier.time);
    if (earlier.frame != 0 &&
        (sure ? lag <= sure_copy_window : grounds.unrepeatable && lag <= likely_copy_window)) {
      earlier.copied = expects_copies_ = true;
      return earlier.frame;
    }
    earlier = {packet.time, packet.frame, home};
    return 0;
  }

  /// Other packets between these hosts have been copied, so look further back from now on.
  void expect_copies() { expects_copies_ = true; }

 private:
  static constexpr std::uint32_t most_buckets = 1 << 10;

  struct Sighting {
    Nanos time = 0;
    FrameNumber frame : 53 = 0;
    /// Its bucket in a filter of the largest size.
    std::uint64_t home : 10 = 0;
    bool copied : 1 = false;
  };
  /// It is wide, so that chance seldom fills one while others are empty.
  struct alignas(cache_line) Bucket {
    static constexpr std::size_t width = 8;

    std::array<std::uint32_t, width> signatures{};
    std::size_t oldest = 0;
    std::array<Sighting, width> sightings;

    void add(std::uint32_t signature, const Sighting& sighting) {
      signatures[oldest] = signature;
      sightings[oldest] = sighting;
      oldest = (oldest + 1) % width;
    }
  };

  /// Until these hosts have had a copy, only the shorter window counts. That keeps their filter
  /// small.
  bool would_forget_early(const Bucket& bucket, Nanos now) const {
    const Sighting& oldest = bucket.sightings[bucket.oldest];
    return now - oldest.time < (expects_copies_ ? sure_copy_window : likely_copy_window) &&
           oldest.frame != 0 && !oldest.copied && buckets_.capacity() < most_buckets;
  }
  [[gnu::noinline]] void grow();

  Ring<Bucket> buckets_;
  bool expects_copies_ = false;
};

}  // namespace rdmascope
