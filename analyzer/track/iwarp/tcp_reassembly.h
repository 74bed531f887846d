#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "track/iwarp/piece.h"

namespace rdmascope {

/// What shows the order in which a host sent its segments.
struct SendStamp {
  std::uint16_t ip_id = 0;
  std::optional<std::uint32_t> clock;
};

/// Puts one direction of a connection in order. A segment that is in order is never copied.
/// `deliver` takes each Piece of the stream once, holes included.
class TcpReassembly {
 public:
  struct Held {
    std::vector<std::uint8_t> bytes;
    Piece piece;
    SendStamp stamp;
  };

  bool started() const { return next_ != 0; }
  void start(std::uint32_t sequence) { first_ = next_ = (std::uint64_t{1} << 32) + sequence; }
  /// The offset nearest to next() that has this sequence number.
  std::uint64_t locate(std::uint32_t sequence) const {
    return next_ + static_cast<std::int32_t>(sequence - static_cast<std::uint32_t>(next_));
  }
  std::uint64_t first() const { return first_; }
  /// All before this has been delivered.
  std::uint64_t next() const { return next_; }
  std::size_t memory() const { return memory_; }

  bool has_seen(std::uint64_t offset) const {
    if (offset < next_) return true;
    const auto after = held_.upper_bound(offset);
    return after != held_.begin() && std::prev(after)->second.piece.end() > offset;
  }
  /// The first segment that waits beyond `offset`, or null.
  const Held* held_after(std::uint64_t offset) const {
    const auto after = held_.upper_bound(offset);
    return after == held_.end() ? nullptr : &after->second;
  }

  /// For a piece that starts beyond next().
  void hold(const Piece& piece, SendStamp stamp) {
    const auto [entry, added] = held_.try_emplace(piece.offset);
    Held& held = entry->second;
    if (held.piece.length >= piece.length) return;
    memory_ += piece.bytes.size() - held.bytes.size() + (added ? held_overhead : 0);
    held.bytes.assign(piece.bytes.begin(), piece.bytes.end());
    held.piece = piece;
    held.piece.bytes = held.bytes;
    held.stamp = stamp;
  }

  /// For a piece that starts at or before next().
  template <typename Deliver>
  void add(const Piece& piece, Deliver&& deliver) {
    pass(piece, deliver);
    if (!held_.empty()) give_up_before(next_, deliver);
  }

  /// Stops waiting for holes that end at or before `offset`.
  template <typename Deliver>
  void give_up_before(std::uint64_t offset, Deliver&& deliver) {
    while (!held_.empty() && held_.begin()->first <= std::max(offset, next_)) {
      const auto node = held_.extract(held_.begin());
      const Held& held = node.mapped();
      memory_ -= held.bytes.size() + held_overhead;
      if (held.piece.offset > next_) {
        pass(Piece{.length = held.piece.offset - next_, .offset = next_}, deliver);
      }
      pass(held.piece, deliver);
    }
  }

 private:
  static constexpr std::size_t held_overhead = sizeof(Held) + 64;

  template <typename Deliver>
  void pass(Piece piece, Deliver& deliver) {
    if (piece.end() <= next_) return;
    piece.advance(next_ - piece.offset);
    next_ = piece.end();
    deliver(piece);
  }

  std::uint64_t first_ = 0;
  std::uint64_t next_ = 0;
  std::size_t memory_ = 0;
  std::map<std::uint64_t, Held> held_;
};

}  // namespace rdmascope
