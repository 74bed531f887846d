// The PSN engine's facts, gathered as rules report them: one cause across QPs is one finding.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rules/rule.h"

namespace rdmascope {

/// A kind of cause, with its key in the evidence and its words in a summary.
struct NamedCause {
  LossCause kind;
  const char* key;
  const char* words;
};

/// Setbacks of the streams from one host to another.
struct PairLosses {
  Address src;
  Address dst;
  std::vector<StreamId> streams;
  std::map<LossCause, LossTally> by_kind;
  LossTally total;

  std::uint64_t count(LossCause kind) const {
    const auto found = by_kind.find(kind);
    return found != by_kind.end() ? found->second.events.count : 0;
  }
};

std::map<HostPair, PairLosses> losses_by_hosts(const Facts& facts,
                                               std::initializer_list<LossCause> kinds);
/// The losses between two hosts, less what the capture's own gaps or reordering could have made.
struct WeighedLosses {
  PairLosses lost;
  /// NAKs and rewinds that look like loss, between hosts whose other NAKs were for late packets.
  PairLosses like_reordering;
  /// The capture lacks much of their data and all of their NAKs, as one link of several would.
  bool glimpsed = false;
  /// The capture misses so much that an original's absence does not place its loss.
  bool side_hidden = false;
};

std::map<HostPair, WeighedLosses> weigh_losses(const Facts& facts);
/// With its subject, frames and time lost filled in.
Finding finding_about(const PairLosses& losses, const Verdicts& out);

/// Stalls of the streams from one host to another, whose times overlap or which never ended.
struct StallGroup {
  Address src;
  Address dst;
  std::vector<const Stall*> stalls;
  Span span;
  /// The one with the most retries.
  const Stall* worst = nullptr;
  std::uint64_t resent_packets = 0;
  std::uint64_t packets_waiting = 0;
};

/// Stalls of a single retry count only between hosts that have at least `least_streams` streams.
std::vector<StallGroup> stall_groups(const Facts& facts, bool recovered, double least_streams = 3);
Finding finding_about(const StallGroup& group, const Verdicts& out);

/// Whether the stalled packets are larger than any that the same hosts got through.
bool only_large_packets_fail(const Facts& facts, const StallGroup& group);

/// The n for which all waits between these two are 4.096 µs · 2^n, if there is one.
std::optional<int> timeout_exponent_of(Nanos shortest_wait, Nanos longest_wait,
                                       std::uint64_t waits);
/// "every 67.1 ms", or "after waits of 17 ms to 8.59 s" where they differ.
std::string retry_rhythm(const Stall& stall);
/// Whether this file can show NAKs for any of its reliable streams. True if it has none.
bool sees_any_feedback(const Facts& facts);
/// Why a capture with requests and no responses cannot support a check.
inline constexpr char one_way_reason[] =
    "the capture holds requests but no responses; mirror both directions of the port";

}  // namespace rdmascope
