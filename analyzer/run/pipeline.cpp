#include "run/pipeline.h"

#include "run/batch_feed.h"

namespace rdmascope {

Facts run_engine(FrameSource& source, Engine& engine, const RunOptions& options,
                 const RunHooks& hooks) {
  BatchFeed feed{source, options.decode, options.use_second_thread};
  std::uint64_t frames_so_far = 0;
  while (const DecodedBatch* batch = feed.next()) {
    if (batch->interfaces) engine.set_interfaces(*batch->interfaces);
    const std::vector<Frame>& frames = batch->raw.frames;
    if (hooks.packet) {
      const std::span<const Packet> packets = batch->packets.all();
      for (std::size_t i = 0; i < frames.size(); ++i)
        hooks.packet(frames[i], packets[i], engine.feed(packets[i]));
    } else {
      batch->packets.feed_to(engine);
    }
    frames_so_far += frames.size();
    if (hooks.progress) hooks.progress(frames_so_far, batch->progress);
  }
  return engine.finish(source.info());
}

}  // namespace rdmascope
