// Traffic that no stream follows: what is only counted or sampled, and what could not be decoded.
#pragma once

#include <cstdint>
#include <string>

#include "rules/rule.h"

namespace rdmascope {

/// Once this share of a capture cannot be followed, a fault may well lie in it.
inline constexpr double telling_unfollowed_share = 0.1;
inline bool is_telling_share(std::uint64_t part, std::uint64_t whole) {
  return part != 0 &&
         static_cast<double>(part) >= telling_unfollowed_share * static_cast<double>(whole);
}

/// RDMA or flow control in any form, samples and counters included.
bool holds_rdma(const Facts& facts);

/// A sentence if much of the RDMA traffic is only sampled or counted; else empty.
std::string why_only_counted(const Facts& facts);
/// Whether that leaves this rule with nothing to go on.
bool needs_whole_streams(const Rule& rule);

struct UndecodedFrames {
  Sightings frames;
  /// "EtherType 0x88e5 (MACsec) and IP fragments", the commonest first.
  std::string kinds;
  /// What to do about the commonest.
  std::string advice;
  /// The count of each kind.
  Json evidence = Json::array();

  /// "96 of 120 frames (80%) could not be looked into, and may hold RDMA: IP fragments."
  std::string sentence(std::uint64_t all_frames) const;
};
UndecodedFrames undecoded_frames(const Facts& facts);

}  // namespace rdmascope
