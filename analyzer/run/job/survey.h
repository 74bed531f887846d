// The first of two readings of a job's captures. It finds what the merging must know beforehand.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/job/job_facts.h"
#include "run/trace_path.h"

namespace rdmascope {

/// How the packets from one host to another show in the captures.
struct JobRoute {
  static constexpr std::uint16_t unknown = UINT16_MAX;

  /// How many captures show any, or `unknown`.
  std::uint16_t witnesses = 1;
  // The rest is of the first packet that is_traceable(), in the capture that showed it first.
  std::uint16_t capture = 0;
  std::uint16_t interface = 0;
  std::uint16_t vlan = 0;
  std::uint8_t ttl = 0;
  bool cooked = false;
  bool has_rdma = false;
  std::optional<Nanos> time;
};

using JobRoutes = absl::flat_hash_map<HostPair, JobRoute>;

/// Finds the routes of packets in turn, most of which take the same as the one before.
class RouteFinder {
 public:
  explicit RouteFinder(const JobRoutes& routes) : routes_{routes} {}

  /// Null for some traffic that is not RDMA, where there is very much of it.
  const JobRoute* route_of(const Packet& packet) {
    if (latest_ == nullptr || latest_->first.first != packet.src ||
        latest_->first.second != packet.dst) {
      const auto found = routes_.find(HostPair{packet.src, packet.dst});
      if (found == routes_.end()) return nullptr;
      latest_ = &*found;
    }
    return &latest_->second;
  }

 private:
  const JobRoutes& routes_;
  const JobRoutes::value_type* latest_ = nullptr;
};

struct JobSurvey {
  /// Their spans and shared frames are left for the merging.
  std::vector<job::View> views;
  /// Of each capture, by its own clock.
  std::vector<Nanos> starts;
  std::vector<std::vector<CaptureInterface>> interfaces;
  JobRoutes routes;
  /// The longest that a sampled packet took from one capture to another.
  Nanos longest_transit = 0;
  std::uint64_t frames = 0;
};

/// Reads the captures side by side. Throws PathInputError.
JobSurvey survey_job(const std::vector<PathInput>& inputs, const RunOptions& options,
                     const RunHooks& hooks);

}  // namespace rdmascope
