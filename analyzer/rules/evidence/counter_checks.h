// Sets a capture's findings against the counters of its hosts.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/evidence/evidence.h"
#include "model/report.h"
#include "rules/evidence/counter_signs.h"
#include "rules/policy/policy.h"

namespace rdmascope::evidence {

/// Gives the priority rules the hosts' PFC settings, and their DSCP map where they all agree on it
/// and the policy is silent.
void apply_host_settings(const Evidence& evidence, Policy& policy);

/// Whether a host's readings, by its own clock, were both taken before or both after `span`.
bool misses_span(const HostCounters& host, const Span& span);

/// Fills in Counter::check for every counter that a finding names.
void check_named_counters(std::span<const HostCounters> hosts, CaptureReport& report);

/// A fault that counters show and the capture does not, or shows far less of.
struct UnseenTrouble {
  std::string rule;
  std::vector<Witness> witnesses;
  /// How many of those events the capture has, if it has some.
  std::optional<std::uint64_t> captured;
};
std::vector<UnseenTrouble> unseen_trouble(std::span<const HostCounters> hosts, const Policy& policy,
                                          const CaptureReport& report);

}  // namespace rdmascope::evidence
