#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "model/events.h"
#include "model/fabric/class_traffic.h"
#include "model/frame_log.h"
#include "model/limits.h"
#include "model/totals.h"
#include "track/message_router.h"

namespace rdmascope {

class KnownConnections;

/// Where all results go, in file order; a shard's through its ShardOutput. Trackers only write to
/// it, so that no pair of hosts can affect another: the numbers that it hands out are mere names.
struct TrackerOutput final : EventSink {
  Totals totals;
  std::vector<LimitReached> limits;
  /// Null unless a verdict is wanted on each frame.
  FrameLog* notes = nullptr;
  /// Null unless the hosts' own lists of QPs were given.
  std::shared_ptr<const KnownConnections> connections;
  std::vector<EventSink*> sinks;
  MessageRouter messages;
  StreamId streams_opened = 0;
  ClassId classes_opened = 0;

  void on_event(const Event& event) override {
    for (EventSink* sink : sinks) sink->on_event(event);
  }
  void reached(const Limit& limit, Moment moment) { note_limit(limits, limit, moment); }

  /// Numbers a new stream, and announces it.
  StreamIdentity open_stream(StreamIdentity stream, Moment at) {
    stream.id = streams_opened++;
    on_event(StreamOpened{stream, at});
    return stream;
  }
};

}  // namespace rdmascope
