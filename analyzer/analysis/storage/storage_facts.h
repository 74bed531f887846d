// What the storage commands of a window come to. Like commands are tallied, so these facts do not
// grow with their number.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "analysis/storage/command.h"
#include "analysis/storage/latency_bins.h"
#include "analysis/storage/other_protocols.h"
#include "model/episodes.h"
#include "model/latency.h"

namespace rdmascope::storage {

/// Some commands, and the one of them that took longest.
struct CommandTally {
  std::uint64_t count = 0;
  TimeSplit time;
  Span span;
  Episodes episodes;
  Command worst;

  void add(const Command& command);
  void add(const CommandTally& other);
};

/// Commands of one operation and of like size, which should take about as long as each other.
struct LikeCommands {
  /// Below this, commands are only counted.
  static constexpr Nanos least_tallied = millisecond;

  const Operation* operation = nullptr;
  int size_class = 0;
  std::uint64_t completed = 0;
  std::uint64_t failed = 0;
  std::uint64_t bytes = 0;
  /// These are of the timed ones.
  LatencyBins latencies;
  TimeSplit time;
  /// By latency_bin().
  std::map<Nanos, CommandTally> by_latency;

  /// Those whose latency, cut to two digits, is at least `least`.
  CommandTally at_least(Nanos least) const;
};

/// Commands of one operation that ended with one status.
struct Failures {
  Command first;
  std::uint64_t count = 0;
  Span span;
  Episodes episodes;
};

/// A command with no completion, though the capture would have shown one.
struct Unanswered {
  Command command;
  /// Until its connection, or else the capture, ended.
  Nanos waited = 0;
  /// The target's NIC has acknowledged it.
  bool delivered = false;
  bool resent = false;
  /// The target has sent something on its connection that the initiator has not acknowledged.
  bool target_unheard = false;
  /// The end of its connection, if the capture has it.
  Moment ended;
  /// A disconnect after which the initiator went on sending commands.
  Moment ignored_disconnect;
};

/// Latency against time, in bins that double in width as they fill.
class LatencySeries {
 public:
  struct Bin {
    std::uint64_t commands = 0;
    Nanos total = 0;
    /// The slowest of them.
    TimeSplit longest;
    Moment longest_sent;
  };

  void add(Moment sent, const TimeSplit& time);
  const std::vector<Bin>& bins() const { return bins_; }

 private:
  std::vector<Bin> bins_;
  Nanos start_ = 0;
  /// A bin is two to this power of nanoseconds wide.
  int shift_ = 10;
};

struct PairKey {
  Address initiator;
  Address target;
  Protocol protocol = Protocol::nvme;

  auto operator<=>(const PairKey&) const = default;
};

/// All that one initiator asked of one target in one protocol.
struct PairFacts {
  /// Only so many streams, and so many kinds of failure, are kept.
  static constexpr std::size_t most_listed = 4096;

  std::vector<StreamId> streams;
  std::uint64_t queues = 0;
  Span span;
  std::uint64_t completed = 0;
  /// With any status but success, and those of them that are routine.
  std::uint64_t failed = 0;
  std::uint64_t failed_routinely = 0;
  std::uint64_t unanswered = 0;
  std::uint64_t open = 0;
  /// A gap or a cut hides how they ended, and those of them whose completion was cut.
  std::uint64_t unknown = 0;
  std::uint64_t unknown_by_cut = 0;
  /// Completions whose command is not in the capture.
  std::uint64_t stray_completions = 0;
  /// SENDs with too little captured to read.
  std::uint64_t unreadable = 0;

  std::vector<LikeCommands> like_commands;
  std::vector<Failures> failures;
  /// The oldest first.
  std::vector<Unanswered> waiting;
  LatencySeries series;

  /// From the tap to each end and back.
  Durations to_target;
  Durations to_initiator;
  std::uint32_t deepest_queue = 0;
  /// The most that a queue was allowed; 0 if the capture does not show it.
  std::uint32_t credits = 0;
  /// For how long one queue, the worst, had as many commands outstanding as it was allowed.
  Nanos out_of_credits = 0;

  void add(const Command& command);
  LatencyBins latencies() const;
  TimeSplit time() const;
  void check_invariants() const;
};

struct StorageFacts {
  std::map<PairKey, PairFacts> pairs;
  /// The lower address first.
  std::set<std::pair<OtherProtocol, HostPair>> other_protocols;
};

}  // namespace rdmascope::storage
