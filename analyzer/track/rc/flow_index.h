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
  void prefetch_slot(std::uint32_t hash) const {
    prefetch(&slots_[hash & mask_]);
    prefetch(&slots_[(hash + 1) & mask_]);
  }
  /// Nearly always the flow whose key has this hash.
  Flow* guess(std::uint32_t hash) const { return slots_[probe(hash, hash)].flow; }
  Flow* find(const FlowKey& key) const { return slots_[place_of(key)].flow; }

  /// Replaces any flow with the same key.
  void insert(Flow& flow) {
    // The table is roomy, since a probe that must go on is a mispredicted branch.
    if (3 * count_ >= slots_.size()) grow();
    const FlowKey key = flow.key();
    Slot& slot = slots_[place_of(key)];
    count_ += slot.flow == nullptr ? 1 : 0;
    slot = {&flow, static_cast<std::uint32_t>(key.hash())};
  }

  /// Does nothing if another flow has taken over its key.
  void erase(const Flow& flow) {
    std::size_t hole = place_of(flow.key());
    if (slots_[hole].flow != &flow) return;
    --count_;
    // Later entries move up, unless that would put them before their own first choice.
    for (std::size_t at = (hole + 1) & mask_; slots_[at].flow != nullptr; at = (at + 1) & mask_) {
      if (((at - slots_[at].hash) & mask_) >= ((at - hole) & mask_))
        slots_[std::exchange(hole, at)] = Slot{slots_[at]};
    }
    slots_[hole] = {};
  }

 private:
  struct [[gnu::packed, gnu::aligned(4)]] Slot {
    Flow* flow = nullptr;
    std::uint32_t hash = 0;
  };

  /// The first slot from `start` on that is empty or has this hash.
  std::size_t probe(std::size_t start, std::uint32_t hash) const {
    std::size_t place = start & mask_;
    while (slots_[place].hash != hash && slots_[place].flow != nullptr) place = (place + 1) & mask_;
    return place;
  }

  std::size_t place_of(const FlowKey& key) const {
    const std::uint32_t hash = key.hash();
    std::size_t place = probe(hash, hash);
    while (slots_[place].flow != nullptr && !slots_[place].flow->has_key(key))
      [[unlikely]] place = probe(place + 1, hash);
    return place;
  }

  void grow() {
    const auto old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.flow == nullptr) continue;
      std::size_t place = slot.hash & mask_;
      while (slots_[place].flow != nullptr) place = (place + 1) & mask_;
      slots_[place] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(1024);
  std::size_t mask_ = slots_.size() - 1;
  std::size_t count_ = 0;
};

}  // namespace rdmascope
