#pragma once

namespace rdmascope {

/// What a rule's thresholds tell the folding of events, where keeping every event would be too
/// much.
struct FactsOptions {
  /// A stretch of replays is the worse, the more its resends exceed this share of its packets.
  double replay_share = 0;
  /// A stretch with this many rewinds outranks any with fewer.
  double enough_rewinds = 0;
};

}  // namespace rdmascope
