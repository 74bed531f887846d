// From a source of frames to facts, with reading and decoding on a second thread.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "capture/source.h"
#include "facts/engine.h"
#include "rules/policy/policy.h"
#include "wire/decode.h"

namespace rdmascope {

struct RunOptions {
  ReadOptions read;
  DecodeOptions decode;
  Policy policy;
  /// Off when several captures are already analysed side by side.
  bool use_second_thread = true;
  /// From the hosts' lists of QPs; null without any.
  std::shared_ptr<const KnownConnections> connections;

  EngineOptions engine_options(bool keep_notes = false) const;
};

/// All are optional, and are called on the caller's thread.
struct RunHooks {
  /// Now and then, with the frames so far and the share of the input that they make, if known.
  std::function<void(std::uint64_t frames, std::optional<double> share)> progress;
  /// For each packet in turn, once the engine has seen its batch.
  std::function<void(const Frame&, const Packet&, const Observation&)> packet;
  /// The same at less cost: once for each batch.
  std::function<void(std::span<const Packet>, std::span<const Observation>)> batch;
  EventSink* events = nullptr;
};

/// Feeds all of `source` to `engine`, and finishes it.
Facts run_engine(FrameSource& source, Engine& engine, const RunOptions& options,
                 const RunHooks& hooks = {});

inline Facts gather_facts(FrameSource& source, const RunOptions& options,
                          const RunHooks& hooks = {}) {
  Engine engine{options.engine_options()};
  return run_engine(source, engine, options, hooks);
}

}  // namespace rdmascope
