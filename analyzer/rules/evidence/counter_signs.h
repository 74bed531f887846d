// The faults that counters show by themselves, under the ids of the rules that find them in a
// capture.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/evidence/counters/host_counters.h"
#include "model/finding.h"
#include "rules/policy/policy.h"

namespace rdmascope::evidence {

/// A counter that rose on one host.
struct Witness {
  const HostCounters* host;
  Rise rise;
};

struct CounterSign {
  /// It has no frames, streams or time.
  Finding finding;
  /// The senders of the traffic first.
  std::vector<Witness> witnesses;
};

struct CounterVerdicts {
  /// Causes before their symptoms. The ids of their findings are indexes.
  std::vector<CounterSign> signs;
  /// The rules for which no host has a counter.
  std::vector<Inconclusive> inconclusive;
};

CounterVerdicts judge_counters(std::span<const HostCounters> hosts, const Policy& policy,
                               const HostNames& names);

/// "out_of_sequence rose by 3 on gpu02 (mlx5_0/1) and packet_seq_err by 3 on gpu01"
std::string rises_text(std::span<const Witness> witnesses, const HostNames& names);
/// "3", "at least 3", or for a time "1.2 s".
std::string amount_text(const Rise& rise);

}  // namespace rdmascope::evidence
