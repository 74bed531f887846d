// An engine that a test feeds bit by bit, with all the events that it has emitted.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "facts/engine.h"
#include "support/timeline.h"
#include "wire/decode.h"

namespace rdmascope::test {

struct LiveEngine : EventSink {
  LiveEngine() { engine.subscribe(*this); }
  void on_event(const Event& event) override { events.push_back(event); }

  void feed(std::span<const Record> records) {
    for (const Record& record : records) engine.feed(decode(record.frame(++frames)));
  }
  /// Feeds what has been added to `t` since the last call.
  void play() {
    feed(t.trace);
    t.trace.clear();
  }
  /// A timeline's time on the capture's clock.
  static Nanos time_of(std::chrono::nanoseconds time) { return second + time.count(); }
  void play_until(std::chrono::nanoseconds time) {
    play();
    engine.advance_to(time_of(time));
  }
  template <typename Kind>
  std::vector<Kind> all() const {
    std::vector<Kind> found;
    for (const Event& event : events) {
      if (const auto* each = std::get_if<Kind>(&event)) found.push_back(*each);
    }
    return found;
  }
  /// Throws unless there is just one.
  template <typename Kind>
  Kind only() const {
    const std::vector<Kind> found = all<Kind>();
    return found.at(found.size() == 1 ? 0 : found.size());
  }

  Timeline t;
  Engine engine;
  std::vector<Event> events;
  FrameNumber frames = 0;
};

}  // namespace rdmascope::test
