#include "run/pipeline.h"

#include "analysis/consumers.h"
#include "rules/judge.h"
#include "run/batch_feed.h"

namespace rdmascope {

EngineOptions RunOptions::engine_options(bool keep_notes) const {
  return {policy.fabric_options(), decode.check_crcs, keep_notes,
          facts_options(policy),   all_consumers(),   connections};
}

Facts run_engine(FrameSource& source, Engine& engine, const RunOptions& options,
                 const RunHooks& hooks) {
  BatchFeed feed{source, options.decode, options.use_second_thread};
  std::uint64_t frames_so_far = 0;
  std::vector<Observation> seen;
  const bool observed = hooks.packet || hooks.batch;
  if (hooks.events != nullptr) engine.subscribe(*hooks.events);
  while (const DecodedBatch* batch = feed.next()) {
    if (batch->interfaces) engine.set_interfaces(*batch->interfaces);
    const std::vector<Frame>& frames = batch->raw.frames;
    const std::span<const Packet> packets = batch->packets.all();
    if (observed) seen.resize(packets.size());
    engine.feed(packets, batch->packets.hints(), observed ? seen.data() : nullptr);
    if (hooks.batch) hooks.batch(packets, seen);
    for (std::size_t i = 0; hooks.packet && i < seen.size(); ++i)
      hooks.packet(frames[i], packets[i], seen[i]);
    frames_so_far += frames.size();
    if (hooks.progress) hooks.progress(frames_so_far, batch->progress);
  }
  return engine.finish(source.info());
}

}  // namespace rdmascope
