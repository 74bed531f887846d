#include "run/pipeline.h"

#include <sched.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "analysis/consumers.h"
#include "rules/judge.h"
#include "run/batch_feed.h"

namespace rdmascope {
namespace {

void show_to_hooks(std::span<const DecodedBatch* const> group, std::span<const Observation> seen,
                   const RunHooks& hooks) {
  for (const DecodedBatch* batch : group) {
    const std::span<const Packet> packets = batch->packets.all();
    if (hooks.batch) hooks.batch(packets, seen.first(packets.size()));
    for (std::size_t i = 0; hooks.packet && i < packets.size(); ++i)
      hooks.packet(batch->raw.frames[i], packets[i], seen[i]);
    seen = seen.subspan(packets.size());
  }
}

}  // namespace

unsigned default_threads() {
  // Under a batch system, a process may not use all the processors that there are.
  cpu_set_t allowed;
  const unsigned processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                  ? CPU_COUNT(&allowed)
                                  : std::thread::hardware_concurrency();
  return std::clamp(processors, 1U, 16U);
}

EngineOptions RunOptions::engine_options(bool keep_notes) const {
  return {policy.fabric_options(), decode.check_crcs, keep_notes,
          facts_options(policy),   all_consumers(),   connections};
}

Facts run_engine(FrameSource& source, Engine& engine, const RunOptions& options,
                 const RunHooks& hooks) {
  BatchFeed feed{source, options.decode, options.threads, batches_at_once, hooks.amend};
  std::uint64_t frames_so_far = 0;
  std::vector<const BatchPlan*> plans;
  std::vector<Observation> seen;
  const bool observed = hooks.packet || hooks.batch;
  if (hooks.events != nullptr) engine.subscribe(*hooks.events);
  for (auto group = feed.next_group(); !group.empty(); group = feed.next_group()) {
    plans.clear();
    std::size_t frames = 0;
    for (const DecodedBatch* batch : group) {
      if (batch->interfaces) engine.set_interfaces(*batch->interfaces);
      plans.push_back(&batch->packets.plan());
      frames += batch->raw.frames.size();
    }
    if (observed && seen.size() < frames) seen.resize(frames);
    engine.feed(plans, observed ? seen.data() : nullptr, feed);
    if (observed) show_to_hooks(group, seen, hooks);
    frames_so_far += frames;
    if (hooks.progress) hooks.progress(frames_so_far, group.back()->progress);
  }
  return engine.finish(source.info());
}

}  // namespace rdmascope
