#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "track/observation.h"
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
  /// bytes sent and not yet acknowledged. Sharing a word keeps the plugin small.
  std::uint32_t original_or_in_flight = 0;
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

  bool repeats() const { return (marks & (mark::retransmission | mark::duplicate)) != 0; }
  FrameNumber original() const { return repeats() ? original_or_in_flight : 0; }
  std::uint32_t in_flight() const { return repeats() ? 0 : original_or_in_flight; }
};

/// A note for each frame, kept only by `decode` and the plugin. Stretches without RDMA cost
/// nothing.
class FrameLog {
 public:
  FrameNote& at(FrameNumber frame) {
    const std::size_t index = frame / page_size;
    if (index >= pages_.size()) pages_.resize(index + 1);
    if (!pages_[index]) pages_[index] = std::make_unique<Page>();
    return (*pages_[index])[frame % page_size];
  }

  void record(FrameNumber frame, const Observation& seen) {
    FrameNote& note = at(frame);
    if (seen.stream != no_stream) note.stream = seen.stream;
    note.marks |= seen.marks;
    if (seen.has(mark::sequenced)) note.relative_psn = seen.sequence;
    if (seen.ack_rtt >= 0) note.latency = seen.ack_rtt;
  }

  /// A blank note for a frame that no tracker wrote about.
  const FrameNote& operator[](FrameNumber frame) const {
    static constexpr FrameNote blank;
    const std::size_t index = frame / page_size;
    return index < pages_.size() && pages_[index] ? (*pages_[index])[frame % page_size] : blank;
  }

 private:
  static constexpr std::size_t page_size = 1024;
  using Page = std::array<FrameNote, page_size>;
  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace rdmascope
