#pragma once

#include <memory>

#include "model/events.h"
#include "model/facts.h"
#include "model/message.h"

namespace rdmascope {

/// An analysis that listens to the engine's events or messages, and adds a conclusion of its own to
/// the facts. It overrides what it needs.
class Consumer : public EventSink, public MessageSink {
 public:
  void on_event(const Event&) override {}
  MessageInterest on_stream(const StreamIdentity&) override { return {}; }
  MessageInterest on_message(const MessageEvent&) override { return {}; }
  /// Adds to Facts::conclusions. It may be called in mid-run, and again later.
  virtual void conclude(Facts& facts) = 0;
  /// Later conclusions cover only what follows.
  virtual void start_window() {}
  /// Called before the first packet if a verdict on each frame is wanted.
  virtual void keep_notes() {}
};

using MakeConsumer = std::unique_ptr<Consumer> (*)();

}  // namespace rdmascope
