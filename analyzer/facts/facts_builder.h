#pragma once

#include <absl/container/flat_hash_map.h>

#include <variant>
#include <vector>

#include "facts/iwarp_fold.h"
#include "facts/stream_fold.h"

namespace rdmascope {

/// Folds the events of one window of time into Facts. It can be copied, to finish the copy and go
/// on.
class FactsBuilder final : public EventSink {
 public:
  FactsBuilder(const FactsOptions& options, std::size_t most_sound)
      : options_{options}, most_sound_connections_{most_sound}, streams_{options, most_sound} {}

  void on_event(const Event& event) override {
    std::visit([this](const auto& each) { add(each); }, event);
  }
  /// Completes `facts`, which holds the trackers' running sums.
  Facts finish(Facts facts) &&;

 private:
  struct HostLosses {
    BurstFinder bursts;
    /// Long ones and brief ones.
    std::uint32_t stalls[2] = {};
  };

  void add(const StreamOpened& opened) { streams_.add(opened); }
  void add(const StreamProgress& progress) { streams_.add(progress); }
  void add(const StreamClosed& closed);
  void add(const ClassUsed& use) { streams_.add(use); }
  void add(const GapsResolved& gaps);
  void add(const LossEpisode& episode);
  void add(const FatalNak& nak);
  void add(const Backlog& backlog) { transport_.backlogs[backlog.stream] = backlog; }
  void add(const Connection& connection);
  void add(const CongestedFlow& flow);
  void add(const IwarpSummary& summary) { iwarp_.add(summary, streams_, limits_); }
  /// Each StreamProgress repeats the pairing.
  void add(const StreamPaired&) {}
  /// How long pauses last is settled with the link's speed, from the running sums.
  void add(const PauseEpisode&) {}

  void finish_transport(Facts& facts);

  FactsOptions options_;
  /// Of those that did not fail. Past this many, only those whose streams are listed are kept.
  std::size_t most_sound_connections_;
  StreamFold streams_;
  IwarpFold iwarp_;
  TransportFacts transport_;
  absl::flat_hash_map<HostPair, HostLosses> hosts_;
  std::vector<CongestedFlow> congested_flows_;
  std::uint64_t failed_connections_ = 0;
  std::uint64_t late_originals_ = 0;
  std::uint64_t capture_missed_ = 0;
  std::vector<LimitReached> limits_;
};

}  // namespace rdmascope
