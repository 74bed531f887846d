#pragma once

#include "model/counted/trim_facts.h"
#include "model/facts.h"
#include "track/tracker_output.h"
#include "wire/multipath/delivery.h"

namespace rdmascope {

/// Notes trimmed packets and the NACKs that tell of them. It ignores any other packet.
class TrimTracker {
 public:
  explicit TrimTracker(TrackerOutput& output) : output_{output} {}

  void on_packet(const Packet& packet, const DeliveryReport& delivery);
  void on_sample(const Packet& packet, const DeliveryReport& delivery);
  void describe(Facts& facts) const;
  void start_window() { facts_ = {}; }

 private:
  /// Null if the packet shows no trim, or there is no room.
  Trims* trims_shown_by(const Packet& packet, const DeliveryReport& delivery);

  TrackerOutput& output_;
  TrimFacts facts_;
};

}  // namespace rdmascope
