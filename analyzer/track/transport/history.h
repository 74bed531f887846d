// What a stream remembers of its recent packets and messages. Both buffers start small, and grow
// from a budget that all streams share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "wire/infiniband/opcode.h"
#include "wire/packet.h"

namespace rdmascope {

/// A PSN counted from the stream's first, without wrapping. Earlier PSNs are negative.
using Sequence = std::int64_t;

class HistoryBudget {
 public:
  static constexpr std::size_t total_bytes = 32 << 20;
  /// Every stream may have this many entries, whatever is left.
  static constexpr std::size_t free_entries = 16;
  static constexpr std::size_t most_entries = 65'536;

  bool allows_doubling(std::size_t entries, std::size_t entry_size) {
    if (entries < free_entries) return true;
    if (entries >= most_entries || left_ < entries * entry_size) return false;
    left_ -= entries * entry_size;
    return true;
  }
  void give_back(std::size_t entries, std::size_t entry_size) {
    if (entries > free_entries) left_ += (entries - free_entries) * entry_size;
  }

 private:
  std::size_t left_ = total_bytes;
};

/// One PSN, as last seen.
struct Sent {
  static constexpr std::uint32_t tag_mask = 0xfffff;

  Nanos time;
  /// Of its first sighting. 0 marks an empty slot.
  FrameNumber frame;
  /// The lane's payload bytes up to and including this packet, modulo 2^32.
  std::uint32_t bytes_through;
  std::uint32_t tag : 20;
  std::uint32_t opcode : 8;
  std::uint32_t resent : 1;
  std::uint32_t copied : 1;
  std::uint32_t damaged : 1;
  /// Its first sighting was taken for a resend.
  std::uint32_t filled_hole : 1;
  std::uint16_t ip_id;
  std::uint16_t size : 13;
  /// The latest replay passed over it, so that copy was lost before the tap.
  std::uint16_t skipped : 1;
  std::uint16_t ack_request : 1;
};

/// The latest packets, indexed by sequence.
class PacketRing {
 public:
  Sent* find(Sequence sequence) const {
    Sent& entry = slot(sequence);
    return entry.frame != 0 && entry.tag == (sequence & Sent::tag_mask) ? &entry : nullptr;
  }
  Sent& slot(Sequence sequence) const { return slots_[sequence & mask_]; }
  Sequence capacity() const { return Sequence{mask_} + 1; }

  void grow() {
    const std::uint32_t mask = mask_ * 2 + 1;
    auto larger = std::make_unique<Sent[]>(mask + 1);
    for (std::uint32_t i = 0; i <= mask_; ++i) {
      if (slots_[i].frame != 0) larger[slots_[i].tag & mask] = slots_[i];
    }
    slots_ = std::move(larger);
    mask_ = mask;
  }

 private:
  static constexpr std::uint32_t first_capacity = 4;
  std::unique_ptr<Sent[]> slots_ = std::make_unique<Sent[]>(first_capacity);
  std::uint32_t mask_ = first_capacity - 1;
};

struct Message {
  Sequence first;
  Nanos start;
  std::uint64_t virtual_address;
  std::uint32_t rkey;
  std::uint32_t length;
  FrameNumber frame;
  /// PSNs that it has taken so far.
  std::uint32_t span : 28;
  Verb verb : 3;
  bool whole : 1;

  Sequence end() const { return first + span; }
};

/// Messages that await their completion, oldest first.
class MessageQueue {
 public:
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == capacity_; }
  std::uint32_t size() const { return size_; }
  std::uint32_t capacity() const { return capacity_; }
  Message& operator[](std::uint32_t index) const {
    return slots_[(head_ + index) & (capacity_ - 1)];
  }
  Message& front() const { return (*this)[0]; }
  Message& back() const { return (*this)[size_ - 1]; }

  Message& push() { return (*this)[size_++]; }
  void pop() {
    ++head_;
    --size_;
  }

  void grow() {
    auto larger = std::make_unique<Message[]>(capacity_ * 2);
    for (std::uint32_t i = 0; i < size_; ++i) larger[i] = (*this)[i];
    slots_ = std::move(larger);
    head_ = 0;
    capacity_ *= 2;
  }

  Message* covering(Sequence sequence) const {
    std::uint32_t low = 0;
    for (std::uint32_t high = size_; low < high;) {
      const std::uint32_t middle = (low + high) / 2;
      if ((*this)[middle].end() <= sequence) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low < size_ && (*this)[low].first <= sequence ? &(*this)[low] : nullptr;
  }

 private:
  static constexpr std::uint32_t first_capacity = 2;
  std::unique_ptr<Message[]> slots_ = std::make_unique<Message[]>(first_capacity);
  std::uint32_t capacity_ = first_capacity;
  std::uint32_t head_ = 0;
  std::uint32_t size_ = 0;
};

}  // namespace rdmascope
