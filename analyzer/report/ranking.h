// Across many captures, which causes and which hosts to look at first.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/report.h"

namespace rdmascope {

struct RankedCause {
  std::string rule;
  Severity severity = Severity::off;
  std::size_t findings = 0;
  Nanos time_lost = 0;
  /// Indexes into the report.
  std::set<std::size_t> captures;
  std::set<Address> hosts;
};

struct RankedHost {
  Address address;
  std::string name;
  /// The findings whose culprit is this host or its link.
  std::size_t blamed = 0;
  std::size_t errors = 0;
  std::size_t warnings = 0;
  Nanos time_lost = 0;
  std::set<std::size_t> captures;
  /// The hosts that it has trouble with. One bad port shows as one host with many.
  std::set<Address> peers;
  std::set<std::string> rules;
};

struct Ranking {
  std::vector<RankedCause> causes;
  std::vector<RankedHost> hosts;
};

/// Counts the warnings and errors that are not excused. A symptom counts towards its root.
Ranking rank_trouble(const Report& report);
Table cause_table(const Ranking& ranking);
Table host_table(const Ranking& ranking);

}  // namespace rdmascope
