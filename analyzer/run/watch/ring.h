#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "model/events.h"
#include "run/watch/lanes.h"
#include "wire/packet.h"

namespace rdmascope::watch {

/// What the ring held at some moment. It keeps those frames alive, for any thread.
class RingSnapshot {
 public:
  /// In order: the frames from time `from` to frame `last`, and those earlier ones that set up what
  /// was still going on.
  std::vector<Frame> frames(Nanos from, FrameNumber last) const;
  std::size_t bytes() const { return bytes_; }

 private:
  friend class Ring;
  struct Part {
    Chunk chunk;
    /// Traffic up to this time needs the whole chunk.
    Nanos needed_until = -1;
  };

  std::vector<Part> parts_;
  std::size_t bytes_ = 0;
};

/// Recent frames, in a stated amount of memory. Three kinds compete only among themselves: ordinary
/// traffic, the frames around a resend or a NAK, and handshakes, which outlast their traffic.
class Ring final : public EventSink {
 public:
  explicit Ring(std::size_t size) : size_{size} {}

  void add(const Frame& frame, const Packet& packet, const Observation& seen);
  void on_event(const Event& event) override;
  /// Conversations that have been quiet since before this frame are the first to go.
  void age(FrameNumber frame);

  RingSnapshot snapshot() const;
  std::size_t bytes() const { return traffic_.bytes() + trouble_.bytes() + handshakes_.bytes(); }

 private:
  /// How much more of a lane belongs with its trouble.
  struct Aftermath {
    std::ptrdiff_t frames = 0;
    std::ptrdiff_t bytes = 0;
  };

  bool add_cm(const Frame& frame, const Packet& packet);
  bool add_tcp_opening(LaneKey key, const Frame& frame, const Packet& packet);
  void add_traffic(LaneKey key, const Frame& frame, const Packet& packet, const Observation& seen);
  void make_room();

  std::size_t size_;
  Lanes traffic_;
  Lanes trouble_;
  Lanes handshakes_;
  absl::flat_hash_map<LaneKey, Aftermath> aftermaths_;
};

}  // namespace rdmascope::watch
