#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "facts/burst_finder.h"
#include "model/events.h"
#include "model/facts.h"

namespace rdmascope {

/// Folds the events of streams into a row for each, and bounds the rows of those that have ended.
class StreamFold {
 public:
  StreamFold(const FactsOptions& options, std::uint64_t most_sound)
      : options_{options}, most_sound_{most_sound} {}

  void add(const StreamOpened& opened) { place_of(opened.stream.id); }
  void add(const StreamProgress& progress);
  void add(const LossEpisode& episode);
  void add(const GapsResolved& gaps);
  void add(const ClassUsed& use);
  void add(const StreamClosed& closed, std::vector<LimitReached>& limits);
  /// Other facts name this stream as a victim.
  void mark_faulty(StreamId id) { sides_[place_of(id)].faulty = true; }
  bool lists(StreamId id) const { return has_own_place(id) || places_.contains(id); }

  /// Gives `facts` its streams and their losses, and each class its streams.
  void finish(Facts& facts) &&;

 private:
  /// Rows that have ended are kept up to a number for each of these.
  enum Rank : std::uint8_t { quiet, busy, faulty, rank_count };
  /// What lies beside a row until the end.
  struct Side {
    absl::InlinedVector<ClassId, 4> classes;
    Durations completions;
    StreamId id = no_stream;
    bool faulty = false;
    bool kept = false;
  };
  struct Losses {
    StreamLosses facts;
    BurstFinder bursts;
  };

  /// Streams come in the order of their ids, so until one is dropped each lies at that index.
  bool has_own_place(StreamId id) const { return id < sides_.size() && sides_[id].id == id; }
  std::uint32_t place_of(StreamId id);
  Losses& losses_of(StreamId id);
  Rank rank_of(std::uint32_t place) const;

  FactsOptions options_;
  /// Of streams that ended with nothing wrong, this many busy ones are listed and as many others.
  std::uint64_t most_sound_;
  /// A row whose id is no_stream is vacant.
  std::deque<Stream> rows_;
  std::deque<Side> sides_;
  /// Of the rows that lie elsewhere.
  absl::flat_hash_map<StreamId, std::uint32_t> places_;
  std::vector<std::uint32_t> vacant_;
  /// Only of streams that may still add to theirs.
  absl::flat_hash_map<StreamId, LatencyHistogram> latencies_;
  std::map<StreamId, Losses> losses_;
  std::array<std::uint64_t, rank_count> kept_{};
  std::uint64_t dropped_ = 0;
};

}  // namespace rdmascope
