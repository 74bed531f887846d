#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "facts/stream_fold.h"

namespace rdmascope {

/// Collects the summaries of iWARP connections, and bounds those of the ones that have ended.
class IwarpFold {
 public:
  void add(const IwarpSummary& summary, StreamFold& streams, std::vector<LimitReached>& limits);
  /// Leaves out the connections whose streams are not in `streams`.
  IwarpFacts finish(const Streams& streams) &&;

 private:
  std::vector<std::shared_ptr<const IwarpConnectionFacts>> connections_;
  std::uint64_t ended_sound_ = 0;
  std::uint64_t ended_faulty_ = 0;
  std::uint64_t not_listed_ = 0;
};

}  // namespace rdmascope
