#pragma once

#include <absl/container/flat_hash_map.h>
#include <boost/smart_ptr/shared_ptr.hpp>

#include <array>
#include <cstdint>
#include <list>
#include <vector>

#include "capture/frame.h"

namespace rdmascope::watch {

/// Some frames, one after another. Bytes are only ever appended, so a copy of a chunk can be read
/// on another thread while the original goes on filling.
struct Chunk {
  boost::shared_ptr<std::uint8_t[]> bytes;
  std::uint32_t capacity = 0;
  std::uint32_t used = 0;
  std::uint32_t frames = 0;

  /// The frames borrow from the chunk.
  void unpack(std::vector<Frame>& into) const;
};

using LaneKey = std::uint64_t;

/// The recent frames of one conversation.
struct Lane {
  LaneKey key = 0;
  /// The oldest first.
  std::list<Chunk> chunks;
  /// Of memory, with the bookkeeping.
  std::size_t bytes = 0;
  /// How many it was given since any were moved away, and the latest of them.
  std::uint64_t frames = 0;
  Moment last;
  /// Its conversation is over, so it is the first to go.
  bool spent = false;
  /// It describes the network, and so does not age.
  bool lasting = false;
  /// The list of Lanes that holds it.
  std::size_t rank = 0;
};

/// Frames by conversation. Room is taken from the longest lane, so a busy conversation overwrites
/// its own past and not that of a quiet one.
class Lanes {
 public:
  Lane& append(LaneKey key, const Frame& frame);
  /// Null if there is none.
  const Lane* find(LaneKey key) const;
  void retire(LaneKey key);
  /// Retires the lanes whose last frame came before this one.
  void retire_older_than(FrameNumber frame);
  /// Moves a lane's latest chunks, until they hold that many frames or bytes, to its namesake.
  void move_latest(LaneKey key, std::size_t frames, std::size_t bytes, Lanes& to);
  /// Drops one chunk. There must be one.
  void evict();

  std::size_t bytes() const { return bytes_; }
  template <typename Visit>
  void for_each(Visit visit) const {
    for (const std::list<Lane>& rank : ranks_) {
      for (const Lane& lane : rank) visit(lane);
    }
  }

 private:
  using Place = std::list<Lane>::iterator;
  static constexpr std::size_t spent_rank = 48;

  Place open(LaneKey key);
  /// Takes note of a lane's new size or state, and forgets it if it is empty.
  void update(Place lane, std::ptrdiff_t growth);

  /// By the logarithm of their size, and within that in the order in which they reached it.
  std::array<std::list<Lane>, spent_rank + 1> ranks_;
  absl::flat_hash_map<LaneKey, Place> places_;
  std::size_t bytes_ = 0;
};

}  // namespace rdmascope::watch
