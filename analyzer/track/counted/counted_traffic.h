#pragma once

#include "model/facts.h"
#include "track/counted/multipath_tracker.h"
#include "track/counted/sflow_tracker.h"
#include "track/counted/trim_tracker.h"

namespace rdmascope {

/// Takes the packets that have no place in a stream. It shares nothing with the shards.
class CountedTraffic {
 public:
  explicit CountedTraffic(TrackerOutput& output)
      : output_{output}, trims_{output}, multipath_{output}, sflow_{output, trims_} {}

  /// A packet that is_only_counted().
  void on_packet(const Packet& packet);
  void describe(Facts& facts) const;
  void start_window();

 private:
  TrackerOutput& output_;
  TrimTracker trims_;
  MultipathTracker multipath_;
  SflowTracker sflow_;
};

}  // namespace rdmascope
