#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "model/frame_log.h"
#include "statistics/follow/transcript.h"
#include "statistics/psn_unwrapper.h"

namespace rdmascope::plugin {

/// The data of a stream's requests and READ responses, once each, in PSN order. A packet that fills
/// a hole goes into the middle, and the hole's marker shrinks.
///
/// The requester is Wireshark's client, and QP numbers stand for ports.
class PsnFollower {
 public:
  void add(const Packet& packet, const FrameNote& note, Transcript& out);

 private:
  /// An unwrapped PSN, and whether the packet takes it up. A READ request leaves its own to the
  /// first response, and an ACK stands just before the PSN that is due next.
  using Place = std::pair<std::int64_t, bool>;
  /// A packet's records, each null if there is nothing to show.
  struct Links {
    GList* hole_before = nullptr;
    GList* data = nullptr;
  };
  using Packets = std::map<Place, Links>;

  void mark_hole_before(Packets::iterator at, Transcript& out);
  /// The first record of the packets after this one; null if they have none.
  GList* link_after(Packets::iterator at) const;

  Packets packets_;
  PsnUnwrapper psns_;
};

}  // namespace rdmascope::plugin
