// Trackers: many packets at once, in file order or a shard at a time.
#include <algorithm>
#include <array>

#include "track/engine/look_ahead.h"
#include "track/engine/trackers.h"

namespace rdmascope {
namespace {

/// Each costs four bytes until the end, so past this many the shards stay in step.
constexpr std::size_t most_provisional_ids = 1 << 22;

/// A group of whole packets holds fewer, and a shard's few do not pay for fetching ahead.
constexpr std::size_t fewest_packets_apart = 1024;

/// Whether the work is spread widely enough to pay for the journals.
bool is_spread_over_shards(BatchPlans batches) {
  std::array<std::size_t, BatchPlan::no_shard + 1> packets{};
  std::size_t all = 0;
  for (const BatchPlan* batch : batches) {
    all += batch->packets().size();
    for (std::size_t shard = 0; shard < packets.size(); ++shard)
      packets[shard] += batch->members(shard).size();
  }
  return all >= fewest_packets_apart &&
         4 * *std::max_element(packets.begin(), packets.end()) < 3 * all;
}

}  // namespace

void Trackers::feed(std::span<const Packet> packets, const FlowHint* hints, Observation* seen) {
  if (queue_.size() < packets.size()) queue_.resize(packets.size());
  for (std::uint32_t i = 0; i < packets.size(); ++i) {
    const FlowIndex& index = shards_[hints[i].shard % shard_count]->index();
    queue_[i] = {&packets[i], &index, hints[i].hash, i, nullptr};
  }
  look_ahead::feed_each({queue_.data(), packets.size()}, [&](const Upcoming& next) {
    const ShardOutput& output = shards_[hints[next.position].shard % shard_count]->output();
    const std::uint64_t freed = output.flows_freed;
    const Tick tick = clock_.tick();
    const Observation observation = feed(*next.packet, next.likely);
    if (seen != nullptr) seen[next.position] = observation;
    return output.flows_freed != freed || clock_.tick() != tick;
  });
}

void Trackers::feed(BatchPlans batches, Observation* seen, Workers& workers) {
  while (!batches.empty()) {
    const auto end = std::find_if_not(batches.begin(), batches.end(),
                                      [&](const BatchPlan* each) { return can_run_apart(*each); });
    const BatchPlans run = batches.first(std::max<std::size_t>(end - batches.begin(), 1));
    const bool apart = end != batches.begin() && is_spread_over_shards(run);
    if (apart) run_apart(run, seen, workers);
    for (const BatchPlan* batch : run) {
      if (!apart) feed(batch->packets(), batch->hints(), seen);
      if (seen != nullptr) seen += batch->packets().size();
    }
    batches = batches.subspan(run.size());
  }
}

/// All that shards read in common must stand still: the clock, the pauses and the DSCP map.
bool Trackers::can_run_apart(const BatchPlan& batch) const {
  std::size_t provisional_ids = 0;
  for (const auto& shard : shards_) provisional_ids += shard->output().provisional_ids();
  return output_.notes == nullptr && provisional_ids < most_provisional_ids &&
         !clock_.is_news(batch.earliest()) && !clock_.is_news(batch.latest()) &&
         !batch.changes_link() && batch.earliest() > link_.pauses.attentive_until();
}

void Trackers::run_apart(BatchPlans batches, Observation* seen, Workers& workers) {
  workers.for_each(shard_count,
                   [&](std::size_t index) { shards_[index]->run_apart(batches, seen); });

  ShardOutput::Position start = 0;
  std::array<ShardOutput::Position, shard_count> next{};
  for (std::size_t index = 0; index < shard_count; ++index)
    next[index] = shards_[index]->output().next_in_journal();
  const auto play_journals_before = [&](ShardOutput::Position end) {
    for (auto first = std::min_element(next.begin(), next.end()); *first < end;
         first = std::min_element(next.begin(), next.end())) {
      ShardOutput& output = shards_[first - next.begin()]->output();
      output.play_next();
      *first = output.next_in_journal();
    }
  };
  for (const BatchPlan* batch : batches) {
    const std::span<const Packet> packets = batch->packets();
    const std::span<const BatchPlan::Member> others = batch->members(BatchPlan::no_shard);
    if (batch->in_time_order() && others.empty()) {
      census_.on_frames_in_order(packets);
    } else {
      for (const Packet& packet : packets) census_.on_frame(packet);
    }
    for (const BatchPlan::Member& other : others) {
      play_journals_before(start + other.index);
      const Observation observation = on_other(packets[other.index]);
      if (seen != nullptr) seen[start + other.index] = observation;
    }
    play_journals_before(start + packets.size());
    for (std::size_t i = 0; seen != nullptr && i < packets.size(); ++i) {
      StreamId& stream = seen[start + i].stream;
      if (ShardOutput::may_be_provisional(stream))
        stream = shards_[batch->hints()[i].shard % shard_count]->output().public_id(stream);
    }
    start += packets.size();
  }
}

}  // namespace rdmascope
