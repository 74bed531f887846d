#pragma once

#include <absl/container/btree_map.h>

#include <array>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "model/observation.h"
#include "wire/infiniband/opcode.h"

namespace rdmascope {

/// The verdicts on one frame. Later frames may add to them.
struct FrameNote {
  static constexpr std::uint8_t no_priority = 0xff;

  StreamId stream = no_stream;
  std::uint16_t marks = 0;
  std::uint8_t priority = no_priority;
  /// Of the message that this packet ends.
  Verb verb = Verb::other;
  /// On a retransmission or a duplicate, the frame that it repeats; on another request, the payload
  /// bytes sent and not yet acknowledged.
  std::uint64_t original_or_in_flight = 0;
  /// On a response, the request that it acknowledges; on a request, that response.
  FrameNumber ack_link = 0;
  /// On a NAK, the packet refused or the one after the hole; on those, the NAK; on a READ response,
  /// its request.
  FrameNumber related = 0;
  /// On a CNP, the marked packet that drew it; on that packet, the CNP.
  FrameNumber cnp_link = 0;
  std::uint32_t relative_psn = 0;
  std::uint32_t message_bytes = 0;
  /// On a response, the ACK round trip; on a request that ends a message, the time to complete it.
  Nanos latency = -1;

  friend bool operator==(const FrameNote&, const FrameNote&) = default;

  void take_in(const Observation& seen) {
    if (seen.stream != no_stream) stream = seen.stream;
    marks |= seen.marks;
    if (seen.has(mark::sequenced)) relative_psn = seen.sequence;
    if (seen.ack_rtt >= 0) latency = seen.ack_rtt;
  }
  void end_message(Verb kind, std::uint32_t bytes) {
    marks |= mark::ends_message;
    verb = kind;
    message_bytes = bytes;
  }

  bool repeats() const { return (marks & (mark::retransmission | mark::duplicate)) != 0; }
  FrameNumber original() const { return repeats() ? original_or_in_flight : 0; }
  std::uint32_t in_flight() const { return repeats() ? 0 : original_or_in_flight; }
};

/// A note for each frame, kept only by `decode` and the plugin. Most notes are packed into 24
/// bytes, and stretches without RDMA cost nothing.
class FrameLog {
 public:
  /// A blank note for a frame that no tracker wrote about.
  FrameNote operator[](FrameNumber frame) const;

  /// Calls `change` with the frame's note. Out of line, as most runs keep no notes.
  template <typename Change>
  [[gnu::noinline]] void edit(FrameNumber frame, Change change) {
    if (frame > latest_frame_) advance_to(frame);
    if (frame == latest_frame_) return change(latest_);
    FrameNote note = (*this)[frame];
    change(note);
    store(frame, note);
  }
  template <typename Value>
  void set(FrameNumber frame, Value FrameNote::*member, std::type_identity_t<Value> value) {
    edit(frame, [=](FrameNote& note) { note.*member = value; });
  }
  // These two do not wait for the note, which has mostly left the cache.
  [[gnu::noinline]] void link_ack(FrameNumber frame, FrameNumber other);
  [[gnu::noinline]] void set_latency(FrameNumber frame, Nanos latency);

 private:
  /// All zeros is a blank note.
  struct Packed {
    std::uint64_t stream : 19;
    std::uint64_t marks : 9;
    std::uint64_t priority : 4;
    std::uint64_t verb : 3;
    /// The note did not fit, and is in `spilled_` but for a link or a latency set since.
    std::uint64_t spilled : 1;
    std::uint64_t latency : 28;
    std::uint32_t original_or_in_flight;
    /// Frames from this one to the other; 0 for none.
    std::int32_t ack_distance;
    std::uint32_t relative_psn;
    std::uint32_t message_bytes_or_related;
  };
  static constexpr std::size_t page_size = 1024;
  using Page = std::array<Packed, page_size>;

  Packed& place_of(FrameNumber frame);
  void advance_to(FrameNumber frame);
  void store(FrameNumber frame, const FrameNote& note);

  /// The latest frame's note is edited several times, and is packed only when the next comes.
  FrameNumber latest_frame_ = 0;
  FrameNote latest_;
  std::vector<std::unique_ptr<Page>> pages_;
  absl::btree_map<FrameNumber, FrameNote> spilled_;
};

}  // namespace rdmascope
