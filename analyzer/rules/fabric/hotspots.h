// Where traffic converges and shows congestion for it.
#pragma once

#include <cstdint>
#include <vector>

#include "rules/fabric/traffic.h"

namespace rdmascope {

/// The bulk data that one host sends to another.
struct BulkFlow {
  Address src;
  Address dst;
  TrafficList classes;
  Span span;
  std::uint64_t bytes = 0;
  /// Marks seen, or else the CNPs that tell of marks further on.
  Sightings signals;
};

/// By receiver, and then by sender.
std::vector<BulkFlow> bulk_flows(const Facts& facts);

struct Incast {
  enum class Sign : std::uint8_t { marks, pauses, full_link };

  Address receiver;
  /// Those that ran at the same time.
  std::vector<BulkFlow> flows;
  Span span;
  Sign sign = Sign::marks;
  /// With `pauses`: the most that one device paused it.
  Nanos paused = 0;
  /// With `full_link`: bits a second.
  double capacity = 0;

  TrafficList traffic() const;
  std::uint64_t bytes() const;
  std::uint64_t signals() const;
};

/// Empty where congestion is everywhere, since no receiver is then a hotspot.
std::vector<Incast> find_incasts(const Facts& facts, const Policy& policy);
/// That of the policy or of the capture, in bits a second; 0 if neither states it.
double stated_link_speed(const ClassTraffic& traffic, const Facts& facts, const Policy& policy);
/// Bits a second on the wire, with Ethernet's framing.
double wire_rate(const TrafficList& group);

}  // namespace rdmascope
