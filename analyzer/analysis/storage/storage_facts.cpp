#include "analysis/storage/storage_facts.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analysis/storage/status.h"
#include "base/invariant.h"

namespace rdmascope::storage {
namespace {

/// Up to 16 KiB, and from there a class for each factor of 8.
int size_class_of(std::uint32_t bytes) {
  return bytes == 0 ? 0 : static_cast<int>(std::bit_width((bytes - 1) >> 14) + 2) / 3;
}

void add_failure(std::vector<Failures>& list, const Command& command) {
  auto found = std::find_if(list.begin(), list.end(), [&](const Failures& each) {
    return each.first.status == command.status && each.first.operation == command.operation;
  });
  if (found == list.end()) {
    if (list.size() == PairFacts::most_listed) return;
    found = list.insert(found, {command});
  }
  if (command.span.first.frame < found->first.span.first.frame) found->first = command;
  ++found->count;
  found->span.include(command.span);
  found->episodes.add(command.span);
}

void merge_bin(LatencySeries::Bin& into, const LatencySeries::Bin& other) {
  if (into.commands == 0 || other.longest.total() > into.longest.total()) {
    into.longest = other.longest;
    into.longest_sent = other.longest_sent;
  }
  into.commands += other.commands;
  add_time(into.total, other.total);
}

}  // namespace

void CommandTally::add(const Command& command) {
  if (count++ == 0 || command.latency() > worst.latency()) worst = command;
  time.add(command.time.value_or(TimeSplit{}));
  span.include(command.span);
  episodes.add(command.span);
}

void CommandTally::add(const CommandTally& other) {
  if (other.count == 0) return;
  if (count == 0 || other.worst.latency() > worst.latency()) worst = other.worst;
  count += other.count;
  time.add(other.time);
  span.include(other.span);
  episodes.add(other.episodes);
}

CommandTally LikeCommands::at_least(Nanos least) const {
  CommandTally tally;
  for (auto each = by_latency.lower_bound(least); each != by_latency.end(); ++each)
    tally.add(each->second);
  return tally;
}

void LatencySeries::add(Moment sent, const TimeSplit& time) {
  constexpr Nanos most_bins = 256;
  if (bins_.empty()) start_ = sent.time;
  const Nanos offset = std::max<Nanos>(sent.time - start_, 0);
  for (; offset >> shift_ >= most_bins; ++shift_) {
    for (std::size_t index = 1; index < bins_.size(); ++index)
      merge_bin(bins_[index / 2], std::exchange(bins_[index], {}));
    bins_.resize((bins_.size() + 1) / 2);
  }
  const auto index = static_cast<std::size_t>(offset >> shift_);
  if (index >= bins_.size()) bins_.resize(index + 1);
  merge_bin(bins_[index], {1, time.total(), time, sent});
}

void PairFacts::add(const Command& command) {
  span.include(command.span);
  unanswered += command.outcome == Outcome::unanswered ? 1 : 0;
  open += command.outcome == Outcome::open ? 1 : 0;
  unknown += command.outcome == Outcome::unknown ? 1 : 0;
  if (!command.completed()) return;

  const int size_class = size_class_of(command.bytes);
  auto like =
      std::find_if(like_commands.begin(), like_commands.end(), [&](const LikeCommands& each) {
        return each.operation == command.operation && each.size_class == size_class;
      });
  if (like == like_commands.end())
    like = like_commands.insert(like, {command.operation, size_class});
  ++completed;
  ++like->completed;
  if (command.outcome == Outcome::failed) {
    ++failed;
    ++like->failed;
    failed_routinely += is_routine(command.protocol, *command.operation, command.status) ? 1 : 0;
    add_failure(failures, command);
  } else {
    like->bytes += command.bytes;
  }
  if (!command.time) return;
  const Nanos latency = command.time->total();
  like->latencies.add(latency);
  like->time.add(*command.time);
  if (latency >= LikeCommands::least_tallied) like->by_latency[latency_bin(latency)].add(command);
  series.add(command.span.first, *command.time);
}

LatencyBins PairFacts::latencies() const {
  LatencyBins all;
  for (const LikeCommands& like : like_commands) all.add(like.latencies);
  return all;
}

TimeSplit PairFacts::time() const {
  TimeSplit all;
  for (const LikeCommands& like : like_commands) all.add(like.time);
  return all;
}

void PairFacts::check_invariants() const {
  std::uint64_t tallied = 0;
  std::uint64_t charted = 0;
  for (const LikeCommands& like : like_commands) tallied += like.completed;
  for (const LatencySeries::Bin& bin : series.bins()) charted += bin.commands;
  invariant(tallied == completed, "each completed command is tallied once");
  invariant(charted == latencies().count() && charted <= completed, "the timed ones are charted");
  invariant(failed_routinely <= failed && failed <= completed, "only completed commands fail");
  invariant(waiting.size() <= unanswered, "only unanswered commands wait");
}

}  // namespace rdmascope::storage
