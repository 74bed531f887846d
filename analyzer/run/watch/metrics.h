#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "model/facts.h"
#include "run/watch/incidents.h"
#include "run/watch/listener.h"

namespace rdmascope::watch {

/// How the watch's own outputs have fared. Any thread may count.
struct Tallies {
  std::atomic<std::uint64_t> saves = 0;
  std::atomic<std::uint64_t> failed_saves = 0;
  std::atomic<std::uint64_t> lost_events = 0;
  std::atomic<std::uint64_t> hooks_succeeded = 0;
  std::atomic<std::uint64_t> hooks_failed = 0;
  std::atomic<std::uint64_t> hooks_timed_out = 0;
  std::atomic<std::uint64_t> hooks_skipped = 0;
};

/// Sums the facts of one window after another into counters that never fall. Any thread may read.
class Metrics {
 public:
  /// Past `most_series` combinations of hosts and priority, and as many that send pauses, the rest
  /// are summed under "other".
  explicit Metrics(std::size_t most_series) : most_series_{most_series} {}

  /// With the facts of the present window.
  void update(const Facts& facts);
  void end_window();
  void update(const Incidents& incidents);
  void update(const Status& status);
  /// In Prometheus's text format.
  std::string text(const Tallies& tallies) const;

 private:
  /// Facts in mid-run may be corrected downwards, so a window counts for the most that it has
  /// shown.
  template <std::size_t count>
  struct Counters {
    std::array<double, count> earlier_windows{};
    std::array<double, count> so_far{};
    std::array<double, count> shown{};
  };
  /// Whether it is "other", then the sender, the receiver and the priority.
  using PairKey = std::tuple<bool, Address, Address, std::uint8_t>;
  using PauserKey = std::tuple<bool, Mac, std::uint8_t>;
  static constexpr std::size_t pair_counter_count = 7;
  /// Whether it is "other", then its labels.
  using LabelledKey = std::tuple<bool, std::string>;
  static constexpr std::size_t counted_metric_count = 7;
  struct OpenIncident {
    std::string key;
    std::string rule;
    Severity severity = Severity::warning;
    std::string culprit;
  };
  struct Values {
    std::map<PairKey, Counters<pair_counter_count>> pairs;
    std::map<PauserKey, Counters<2>> pausers;
    /// Of sFlow, trims, MRC and Ultra Ethernet.
    std::array<std::map<LabelledKey, Counters<1>>, counted_metric_count> counted;
    std::vector<OpenIncident> open;
    std::map<std::string, std::uint64_t, std::less<>> raised;
    Status status;
  };

  void add_counted(const Facts& facts);
  static void write_counted(const Values& values, std::string& out);
  static void write_traffic(const Values& values, std::string& out);
  static void write_incidents(const Values& values, std::string& out);

  std::size_t most_series_;
  mutable std::mutex mutex_;
  Values values_;
};

}  // namespace rdmascope::watch
