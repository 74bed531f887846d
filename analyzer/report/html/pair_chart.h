// The data of charts/pairs.js, the heat map of senders by receivers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "model/facts.h"
#include "model/report.h"

namespace rdmascope {

/// In one direction between two hosts. Each loss counts in the direction of the packet that was
/// lost, so a READ's data and an ACK belong to the responder.
struct PairSum {
  std::uint64_t data_bytes = 0;
  std::uint64_t packets = 0;
  std::uint64_t losses = 0;
  /// Summed over its streams.
  Nanos waiting = 0;
  Nanos time = 0;
};
using PairSums = std::map<HostPair, PairSum>;

/// Of the pairs that carried data or lost something.
PairSums sum_by_pair(const Facts& facts);
/// `sharers` captures share the page.
Json pair_chart(const PairSums& pairs, const CaptureReport& capture, std::size_t sharers);

}  // namespace rdmascope
