// Which hosts the sufferers have in common, set against the traffic that did not suffer.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/finding.h"

namespace rdmascope::incidents {

/// The data that one host sends to another.
struct DataRoute {
  Address src;
  Address dst;
  std::uint64_t packets = 0;
  Symptom::Events events;
  /// It drew congestion marks or CNPs.
  bool congested = false;
};

struct Suspect {
  Address host;
  /// Which of its traffic suffers.
  bool inbound = false;
  bool outbound = false;

  bool covers(const Address& src, const Address& dst) const {
    return (inbound && dst == host) || (outbound && src == host);
  }
};

/// The hosts whose traffic stands out beyond chance, the plainest first. A host may come twice,
/// once for each direction. Without `by_rate`, only whether a route suffered counts.
std::vector<Suspect> find_suspects(std::span<const DataRoute> routes, bool by_rate);

}  // namespace rdmascope::incidents
