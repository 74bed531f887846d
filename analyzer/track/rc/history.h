// What a stream remembers of its recent packets and messages. Both buffers start small, and grow
// from a budget that all streams share.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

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
  /// Its slot implies a sequence's lowest bits, and its tag holds those that follow.
  static constexpr int implied_bits = 4;
  /// Sequences this far apart have the same slot and the same tag.
  static constexpr Sequence period = Sequence{1} << (implied_bits + 16);
  static std::uint16_t tag_of(Sequence sequence) { return sequence >> implied_bits; }

  Nanos time;
  /// Of its first sighting. 0 marks an empty slot.
  FrameNumber frame;
  /// The lane's payload bytes up to and including this packet, modulo 2^32.
  std::uint32_t bytes_through;
  std::uint16_t tag;
  std::uint16_t ip_id;
  std::uint16_t size;
  std::uint8_t opcode;
  bool damaged : 1;
  bool ack_request : 1;
  bool resent : 1;
  bool copied : 1;
  /// Its first sighting was taken for a resend.
  bool filled_hole : 1;
  /// The latest replay passed over it, so that copy was lost before the tap.
  bool skipped : 1;
};

/// A power of two of entries, which lie inside their owner until they outgrow that room.
template <typename Entry>
class Slots {
 public:
  template <std::size_t count>
  explicit Slots(std::array<Entry, count>& room) : entries_{room.data()}, mask_{count - 1} {}
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  ~Slots() { replace(nullptr); }

  Entry& operator[](std::uint64_t index) const { return entries_[index & mask_]; }
  std::uint32_t capacity() const { return mask_ + 1; }

  /// `move_in` is given twice as many blank entries, and fills them from the present ones.
  template <typename MoveIn>
  void grow(MoveIn move_in) {
    const std::uint32_t count = 2 * capacity();
    auto* larger = new Entry[count]{};
    move_in(std::span{larger, count});
    replace(larger);
    mask_ = count - 1;
  }

 private:
  void replace(Entry* entries) {
    if (std::exchange(on_heap_, true)) delete[] entries_;
    entries_ = entries;
  }

  Entry* entries_;
  std::uint32_t mask_;
  bool on_heap_ = false;
};

/// The latest packets, indexed by sequence. Its room comes first, so that the rest lies beside
/// what its owner puts next.
class PacketRing {
 public:
  static constexpr std::size_t room_size = HistoryBudget::free_entries * sizeof(Sent);

  Sent* find(Sequence sequence) const {
    Sent& entry = slot(sequence);
    return entry.frame != 0 && entry.tag == Sent::tag_of(sequence) ? &entry : nullptr;
  }
  Sent& slot(Sequence sequence) const { return slots_[sequence]; }
  Sequence capacity() const { return slots_.capacity(); }

  void grow() {
    slots_.grow([&](std::span<Sent> larger) {
      for (std::uint32_t i = 0; i < slots_.capacity(); ++i) {
        const std::size_t index = slots_[i].tag << Sent::implied_bits | i % room_.size();
        if (slots_[i].frame != 0) larger[index & (larger.size() - 1)] = slots_[i];
      }
    });
  }

 private:
  static_assert(HistoryBudget::free_entries == 1 << Sent::implied_bits);
  std::array<Sent, HistoryBudget::free_entries> room_{};
  Slots<Sent> slots_{room_};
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
  bool full() const { return size_ == capacity(); }
  std::uint32_t size() const { return size_; }
  std::uint32_t capacity() const { return slots_.capacity(); }
  Message& operator[](std::uint32_t index) const { return slots_[head_ + index]; }
  Message& front() const { return (*this)[0]; }
  Message& back() const { return (*this)[size_ - 1]; }

  Message& push() { return (*this)[size_++]; }
  void pop() {
    ++head_;
    --size_;
  }

  [[gnu::noinline]] void grow() {
    slots_.grow([&](std::span<Message> larger) {
      for (std::uint32_t i = 0; i < size_; ++i) larger[i] = (*this)[i];
    });
    head_ = 0;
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
  Slots<Message> slots_{room_};
  std::uint32_t head_ = 0;
  std::uint32_t size_ = 0;
  std::array<Message, 4> room_;
};

}  // namespace rdmascope
