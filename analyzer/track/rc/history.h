// The buffers in which streams remember their recent packets and messages.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "base/arena.h"

namespace rdmascope {

/// A PSN counted from the stream's first, without wrapping. Earlier PSNs are negative.
using Sequence = std::int64_t;

/// The memory from which the buffers of one shard grow.
struct HistoryBudget {
  /// Every buffer may have this many entries, whatever is left.
  static constexpr std::size_t free_entries = 16;
  static constexpr std::size_t most_entries = 65'536;

  Arena& arena;
  std::size_t bytes_left = 32 << 20;
};

/// A power of two of entries, or none. An index wraps round.
template <typename Entry>
class Ring {
 public:
  explicit Ring(HistoryBudget& budget) : budget_{budget} {}
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() { release(); }

  Entry& operator[](std::uint64_t index) const { return entries_[index & mask_]; }
  /// Safe to ask of an empty ring.
  const Entry* address_of(std::uint64_t index) const { return entries_ + (index & mask_); }
  bool empty() const { return entries_ == nullptr; }
  std::uint32_t capacity() const { return empty() ? 0 : mask_ + 1; }
  Arena& arena() const { return budget_.arena; }

  /// `move_in` is given `count` blank entries, and fills them from the present ones. False if the
  /// budget does not allow so many.
  template <typename MoveIn>
  bool grow_to(std::uint32_t count, MoveIn move_in) {
    if (count > HistoryBudget::most_entries || cost(count) > budget_.bytes_left + cost(capacity()))
      return false;
    auto* larger = static_cast<Entry*>(budget_.arena.allocate(count * sizeof(Entry)));
    std::uninitialized_value_construct_n(larger, count);
    move_in(std::span{larger, count});
    release();
    entries_ = larger;
    mask_ = count - 1;
    budget_.bytes_left -= cost(count);
    return true;
  }

  void release() {
    if (empty()) return;
    const std::uint32_t count = capacity();
    std::destroy_n(entries_, count);
    budget_.arena.deallocate(std::exchange(entries_, nullptr), count * sizeof(Entry));
    budget_.bytes_left += cost(count);
    mask_ = 0;
  }

 private:
  static std::size_t cost(std::size_t count) {
    return count > HistoryBudget::free_entries ? count * sizeof(Entry) : 0;
  }

  Entry* entries_ = nullptr;
  HistoryBudget& budget_;
  std::uint32_t mask_ = 0;
};

}  // namespace rdmascope
