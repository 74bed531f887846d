#include "run/pipeline.h"

namespace rdmascope {

Facts run_engine(FrameSource& source, Engine& engine, const RunOptions& options,
                 const RunHooks& hooks) {
  FrameBatch batch;
  Packet packet;
  std::uint64_t frames = 0;
  while (source.next(batch)) {
    engine.set_interfaces(source.info().interfaces);
    for (const Frame& frame : batch.frames) {
      decode(frame, options.decode, packet);
      const Observation seen = engine.feed(packet);
      if (hooks.packet) hooks.packet(frame, packet, seen);
    }
    frames += batch.frames.size();
    if (hooks.progress) hooks.progress(frames, source.progress());
  }
  return engine.finish(source.info());
}

}  // namespace rdmascope
