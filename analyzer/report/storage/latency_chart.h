#pragma once

#include <span>

#include "analysis/storage/storage_facts.h"
#include "model/report.h"

namespace rdmascope::storage {

/// Names its script in report/html/charts.
inline constexpr char latency_chart_name[] = "storage";

struct RankedPair {
  const PairKey* key;
  const PairFacts* pair;
  Nanos longest;
};

/// Charts the first few of `pairs`.
void add_latency_chart(std::span<const RankedPair> pairs, CaptureReport& report);

}  // namespace rdmascope::storage
