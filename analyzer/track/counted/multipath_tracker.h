#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <tuple>

#include "model/counted/multipath_facts.h"
#include "model/facts.h"
#include "track/tracker_output.h"
#include "wire/multipath/delivery.h"

namespace rdmascope {

/// Counts MRC and Ultra Ethernet by what their headers say. It follows no PSN, since a flow is
/// sprayed over many links and a tap sees only a part of it.
class MultipathTracker {
 public:
  explicit MultipathTracker(TrackerOutput& output) : output_{output} {}

  void on_packet(const Packet& packet, const DeliveryReport& delivery);
  void describe(Facts& facts) const;
  void start_window();

 private:
  /// Null if there is no room.
  MultipathTraffic* traffic_of(const Address& src, const Address& dst, const Packet& packet);
  void count_flow(MultipathTraffic& traffic, const Packet& packet, std::uint32_t flow);

  TrackerOutput& output_;
  MultipathFacts facts_;
  /// Each as its hosts and protocol, its tenant and its number.
  absl::flat_hash_set<std::tuple<const MultipathTraffic*, std::uint32_t, std::uint32_t>> flows_;
};

}  // namespace rdmascope
