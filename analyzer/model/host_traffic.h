#pragma once

#include <cstdint>

#include "base/time.h"
#include "wire/address.h"

namespace rdmascope {

/// RDMA packets that travelled one way. Bytes are those of whole frames, resends included.
struct OneWayTraffic {
  std::uint64_t packets = 0;
  std::uint64_t bytes = 0;
  std::uint64_t marked_packets = 0;
  std::uint64_t cnps = 0;
  Span span;
  /// Some of the counts are sFlow samples, scaled by their sampling rate.
  bool estimated = false;

  /// Bits a second from its first packet to its last.
  double rate() const {
    return span.duration() > 0 ? 8 * static_cast<double>(bytes) / to_seconds(span.duration()) : 0;
  }
};

/// Sums over the streams on which one host makes the requests.
struct RequesterWaits {
  std::uint64_t streams = 0;
  std::uint64_t retransmitted_packets = 0;
  std::uint64_t naks = 0;
  Nanos nak_recovery = 0;
  Nanos timeout = 0;
  Nanos rnr_wait = 0;
  Nanos paused = 0;
};

struct HostTraffic {
  Address address;
  std::uint64_t peers = 0;
  OneWayTraffic sent;
  OneWayTraffic received;
  RequesterWaits waits;
};

struct PairTraffic {
  Address src;
  Address dst;
  OneWayTraffic sent;
  RequesterWaits waits;
};

}  // namespace rdmascope
