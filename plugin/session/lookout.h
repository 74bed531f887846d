#pragma once

#include "track/iwarp/iwarp_tracker.h"
#include "wire/decode.h"

namespace rdmascope::plugin {

/// Watches for the first frame that is ours, at a fraction of the cost of analysis. It runs the
/// engine's own search for iWARP, and so finds it on the same frame.
class Lookout {
 public:
  /// `options` must outlive it.
  explicit Lookout(const DecodeOptions& options)
      : options_{options}, iwarp_{ledger_, options.check_crcs} {}

  bool spots(const Frame& frame);
  /// For the end of the file, where a TCP connection may yet prove to be iWARP.
  bool spots_at_end();

 private:
  [[gnu::noinline]] bool spots_in_layers(const Frame& frame);
  bool spots_iwarp(const Packet& packet);

  const DecodeOptions& options_;
  Ledger ledger_;
  IwarpTracker iwarp_;
};

}  // namespace rdmascope::plugin
