#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "track/rc/flow.h"

namespace rdmascope {

/// Finds flows by key. It is not a library's hash table because looking ahead needs the likely flow
/// before that flow's memory has arrived, and so without comparing keys.
class FlowIndex {
 public:
  /// Roomy from the start: a probe that must go on is a mispredicted branch.
  explicit FlowIndex(std::size_t slots = 16'384) : slots_(slots, &huge_page_memory()) {}

  void prefetch_slots(std::size_t hash) const {
    prefetch(&slots_[hash & mask_]);
    prefetch(&slots_[hash & mask_], 3 * sizeof(Slot) - 1);
  }
  /// Nearly always the flow whose key has this hash.
  Flow* guess(std::size_t hash) const { return slots_[probe(hash, hash)].flow; }
  Flow* find(const FlowKey& key) const { return slots_[place_of(key)].flow; }

  /// Replaces any flow with the same key.
  void insert(Flow& flow) {
    if (2 * ++count_ > slots_.size()) grow();
    const FlowKey key = flow.key();
    slots_[place_of(key)] = {&flow, static_cast<std::uint32_t>(key.hash())};
  }

 private:
  struct [[gnu::packed, gnu::aligned(4)]] Slot {
    Flow* flow = nullptr;
    std::uint32_t hash = 0;
  };
  using Table = std::pmr::vector<Slot>;

  /// The first slot from `start` on that is empty or has this hash.
  std::size_t probe(std::size_t start, std::uint32_t hash) const {
    std::size_t place = start & mask_;
    while (slots_[place].hash != hash && slots_[place].flow != nullptr) place = (place + 1) & mask_;
    return place;
  }

  std::size_t place_of(const FlowKey& key) const {
    const std::size_t hash = key.hash();
    std::size_t place = probe(hash, hash);
    while (slots_[place].flow != nullptr && slots_[place].flow->key() != key)
      place = probe(place + 1, hash);
    return place;
  }

  void grow() {
    const Table old = std::exchange(slots_, Table(slots_.size() * 2, slots_.get_allocator()));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.flow == nullptr) continue;
      std::size_t place = slot.hash & mask_;
      while (slots_[place].flow != nullptr) place = (place + 1) & mask_;
      slots_[place] = slot;
    }
  }

  Table slots_;
  std::size_t mask_ = slots_.size() - 1;
  std::size_t count_ = 0;
};

}  // namespace rdmascope
