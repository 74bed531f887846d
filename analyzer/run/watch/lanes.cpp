#include "run/watch/lanes.h"

#include <boost/smart_ptr/make_shared_array.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace rdmascope::watch {
namespace {

// About what the containers and the allocator add.
constexpr std::ptrdiff_t lane_overhead = 160;
constexpr std::ptrdiff_t chunk_overhead = 112;
constexpr std::size_t largest_chunk = 32 << 10;
constexpr std::size_t largest_small_frame = 512;

std::ptrdiff_t footprint(const Chunk& chunk) { return chunk.capacity + chunk_overhead; }

}  // namespace

void Chunk::unpack(std::vector<Frame>& into) const {
  for (std::size_t at = 0; at < used;) {
    Frame& frame = into.emplace_back();
    std::memcpy(&frame, bytes.get() + at, sizeof frame);
    frame.data = bytes.get() + at + sizeof frame;
    at += sizeof frame + frame.captured_length;
  }
}

Lanes::Place Lanes::open(LaneKey key) {
  const auto [entry, is_new] = places_.try_emplace(key);
  if (is_new) {
    entry->second = ranks_[0].insert(ranks_[0].end(), {.key = key, .bytes = lane_overhead});
    bytes_ += lane_overhead;
  }
  return entry->second;
}

void Lanes::update(Place lane, std::ptrdiff_t growth) {
  lane->bytes += growth;
  bytes_ += growth;
  if (lane->chunks.empty()) {
    bytes_ -= lane->bytes;
    places_.erase(lane->key);
    ranks_[lane->rank].erase(lane);
    return;
  }
  const std::size_t rank =
      lane->spent ? spent_rank : std::min<std::size_t>(std::bit_width(lane->bytes), spent_rank - 1);
  if (rank == lane->rank) return;
  ranks_[rank].splice(ranks_[rank].end(), ranks_[lane->rank], lane);
  lane->rank = rank;
}

Lane& Lanes::append(LaneKey key, const Frame& frame) {
  const Place lane = open(key);
  const std::size_t size = sizeof frame + frame.captured_length;
  if (lane->chunks.empty() || lane->chunks.back().capacity - lane->chunks.back().used < size) {
    // Most conversations are short, so chunks grow with their lane. The first holds a handshake.
    const std::size_t least = size <= largest_small_frame ? 3 * size : size;
    const std::size_t capacity = std::max(least, std::min(lane->bytes / 4, largest_chunk));
    lane->chunks.push_back({boost::make_shared_noinit<std::uint8_t[]>(capacity),
                            static_cast<std::uint32_t>(capacity)});
    lane->spent = false;
    update(lane, footprint(lane->chunks.back()));
  }
  Chunk& chunk = lane->chunks.back();
  std::uint8_t* end = chunk.bytes.get() + chunk.used;
  std::memcpy(end, &frame, sizeof frame);
  std::copy_n(frame.data, frame.captured_length, end + sizeof frame);
  chunk.used += size;
  ++chunk.frames;
  ++lane->frames;
  lane->last = {frame.number, frame.time};
  return *lane;
}

const Lane* Lanes::find(LaneKey key) const {
  const auto found = places_.find(key);
  return found != places_.end() ? &*found->second : nullptr;
}

void Lanes::retire(LaneKey key) {
  const auto found = places_.find(key);
  if (found == places_.end()) return;
  found->second->spent = true;
  update(found->second, 0);
}

void Lanes::retire_older_than(FrameNumber frame) {
  for (std::size_t rank = 0; rank < spent_rank; ++rank) {
    for (auto next = ranks_[rank].begin(); next != ranks_[rank].end();) {
      const Place lane = next++;
      lane->spent = !lane->lasting && lane->last.frame < frame;
      update(lane, 0);
    }
  }
}

void Lanes::move_latest(LaneKey key, std::size_t frames, std::size_t bytes, Lanes& to) {
  const auto found = places_.find(key);
  if (found == places_.end() || found->second->frames == 0) return;
  const Place lane = found->second;
  // What an earlier move left behind is older than what it took, and stays.
  frames = std::min<std::size_t>(frames, std::exchange(lane->frames, 0));
  auto first = lane->chunks.end();
  std::size_t moved_frames = 0;
  std::ptrdiff_t moved = 0;
  do {
    --first;
    moved_frames += first->frames;
    moved += footprint(*first);
  } while (first != lane->chunks.begin() && moved_frames < frames &&
           static_cast<std::size_t>(moved) < bytes);
  const Place taker = to.open(key);
  taker->chunks.splice(taker->chunks.end(), lane->chunks, first, lane->chunks.end());
  taker->last = lane->last;
  taker->spent = false;
  to.update(taker, moved);
  update(lane, -moved);
}

void Lanes::evict() {
  const auto rank = std::find_if(ranks_.rbegin(), ranks_.rend(),
                                 [](const std::list<Lane>& lanes) { return !lanes.empty(); });
  const Place lane = rank->begin();
  const std::ptrdiff_t freed = footprint(lane->chunks.front());
  lane->chunks.pop_front();
  update(lane, -freed);
}

}  // namespace rdmascope::watch
