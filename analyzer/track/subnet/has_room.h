#pragma once

#include "model/subnet/subnet_model.h"
#include "track/tracker_output.h"

namespace rdmascope {

/// Whether one of the model's lists may grow. Reaching the limit is reported.
template <typename List>
bool has_room(const List& list, TrackerOutput& output, Moment moment,
              const Limit& limit = subnet_event_limit) {
  if (list.size() < limit.value) return true;
  output.reached(limit, moment);
  return false;
}

}  // namespace rdmascope
