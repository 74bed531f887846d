// From a source of frames to facts, on as many threads as it is given.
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

/// Enough that each shard has a good many packets in a row, and few enough to stay in the cache.
inline constexpr std::size_t batches_at_once = 4;

/// One for each processor that this process may use, up to 16.
unsigned default_threads();

struct RunOptions {
  ReadOptions read;
  DecodeOptions decode;
  Policy policy;
  /// For one capture. The results are the same for any number.
  unsigned threads = default_threads();
  /// From the hosts' lists of QPs; null without any.
  std::shared_ptr<const KnownConnections> connections;

  EngineOptions engine_options(bool keep_notes = false) const;
};

/// All are optional. Any thread may call `amend`, or `progress` one at a time; the caller's calls
/// the rest.
struct RunHooks {
  /// Now and then, with the frames so far and the share of the input that they make, if known.
  std::function<void(std::uint64_t frames, std::optional<double> share)> progress;
  /// For each packet in turn, once the engine has seen its batch.
  std::function<void(const Frame&, const Packet&, const Observation&)> packet;
  /// The same at less cost: once for each batch.
  std::function<void(std::span<const Packet>, std::span<const Observation>)> batch;
  EventSink* events = nullptr;
  /// Changes packets before the engine sees them.
  std::function<void(std::span<Packet>)> amend;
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
