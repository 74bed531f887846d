#pragma once

#include <cstdint>
#include <vector>

#include "track/observation.h"

namespace rdmascope {

struct FabricFacts {
  /// By StreamId, a bit for each priority that the stream used.
  std::vector<std::uint8_t> stream_priorities;

  unsigned priorities_of(StreamId id) const {
    return id < stream_priorities.size() ? stream_priorities[id] : 0;
  }
};

}  // namespace rdmascope
