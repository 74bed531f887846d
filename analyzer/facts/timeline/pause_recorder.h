#pragma once

#include <cstdint>
#include <map>
#include <tuple>

#include "model/events.h"
#include "model/fabric/pause_facts.h"

namespace rdmascope {

/// Remembers pauses in more detail than the facts do.
class PauseRecorder final : public EventSink {
 public:
  void on_event(const Event& event) override;
  /// Its own, if that has the same paused time as the facts. An event is timed before the link's
  /// speed is inferred, and may then be wrong.
  const PauseHistory& history_of(const Pauses& pauses) const;

 private:
  std::map<std::tuple<std::uint16_t, Mac, std::uint8_t>, PauseHistory> histories_;
};

}  // namespace rdmascope
