// What the user has besides a capture: logs, and counters from before and after.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/evidence/counters/host_counters.h"
#include "analysis/evidence/logs/logs.h"
#include "model/facts.h"
#include "model/host_names.h"

namespace rdmascope::evidence {

struct Evidence {
  /// Whether any were asked for, even if none could be read.
  bool has_logs = false;
  bool has_counters = false;
  Logs logs;
  std::vector<HostCounters> hosts;
  /// The inputs that could not be used at all, each with its file and the cause.
  std::vector<std::string> errors;

  bool is_empty() const { return !has_logs && !has_counters; }
};

/// Reads all that it can.
Evidence load_evidence(const std::vector<std::string>& logs,
                       const std::vector<CounterFiles>& counters);

/// Each process's rank: NCCL's, or else the launcher's. A rank that several claim is nobody's.
std::map<LogAuthor, std::uint32_t> ranks_in(const Logs& logs);
/// The names and ranks of the RDMA hosts of `facts`. An address that several hosts or several ranks
/// claim gets no name or no rank.
HostNames names_from(const Evidence& evidence, const Facts& facts);

}  // namespace rdmascope::evidence
