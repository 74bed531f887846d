#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/prefetch.h"
#include "model/fabric/class_traffic.h"
#include "track/congestion/congested_sender.h"

namespace rdmascope {

/// The class of a flow's latest packet of one cargo, which its next nearly always shares.
struct ClassSlot {
  ClassTraffic* traffic = nullptr;
  /// The header bits that chose the class; 0 before the first packet.
  std::uint16_t marking_bits = 0;
  /// Of the packet with which the flow entered the class.
  StreamId stream = no_stream;

  void prefetch_counts() const {
    prefetch(traffic, offsetof(ClassTraffic, span) + sizeof(Moment));
    prefetch(traffic, offsetof(ClassTraffic, packets));
  }
};

/// Measures a flow's data before it meets congestion, so that its rate is known at the first CNP.
struct RateMeter {
  std::uint64_t packets = 0;
  Nanos last_time = 0;
  std::uint32_t window_bytes = 0;
  /// Bits a second, in the best of the windows before this one.
  float best_rate = 0;
  Nanos window_start = 0;
  std::uint64_t earlier_bytes = 0;
};

/// What TrafficTracker keeps with each flow.
struct FlowTraffic {
  ClassSlot data;
  ClassSlot acks;
  /// Null until its data is marked, or draws a CNP.
  std::unique_ptr<CongestedSender> congestion;
  RateMeter meter;
};

}  // namespace rdmascope
