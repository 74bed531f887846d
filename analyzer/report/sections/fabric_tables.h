// The fabric's facts for people. A table's columns do not depend on the facts.
#pragma once

#include <array>
#include <vector>

#include "model/facts.h"
#include "model/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// All the traffic of one marking.
struct ClassUse {
  ClassMarking marking;
  Priority priority;
  bool infiniband = false;
  /// By Cargo.
  std::array<std::uint64_t, cargo_count> packets{};
  std::array<std::uint64_t, cargo_count> bytes{};
  /// Of the data.
  std::uint64_t ecn_capable = 0;
  std::uint64_t marked = 0;
};

/// Those with the most RDMA data first.
std::vector<ClassUse> class_uses(const Facts& facts);
/// Those with the most CNPs and marks first, and no more than a report can use.
std::vector<const CongestedFlow*> most_congested_flows(const Facts& facts);

Table class_table(const Facts& facts);
Table pause_table(const Facts& facts, const Policy& policy);
Table congestion_table(const Facts& facts, const HostNames& names);
Table dcbx_table(const Facts& facts, const HostNames& names);

}  // namespace rdmascope
