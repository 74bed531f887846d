#include "analysis/job/pauses.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <tuple>

namespace rdmascope::job {
namespace {

/// When a party had the input for an output.
Nanos input_for(const Output& output, const History& history) {
  if (output.is_call) return history.last_data_by(output.time);
  return output.link->due[output.index()];
}

/// When the receiver had called for this data.
Nanos leave_for(const Output& output) {
  if (output.is_call || output.transfer->called_earlier) return 0;
  return output.transfer->has_call() ? output.transfer->call_arrival() : output.time;
}

/// The most that it can have taken to put the first packet on the wire, to judge by the others.
Nanos packet_time_of(const Output& output) {
  constexpr std::uint32_t largest_packet = 4096;
  const Transfer& transfer = *output.transfer;
  if (output.is_call || transfer.bytes < 2 * largest_packet) return 0;
  return Period{transfer.data.time, transfer.data_end}.length() /
         (transfer.bytes / largest_packet - 1);
}

/// When a party could first have made an output.
Nanos able_for(const Output& output, const History& history) {
  return std::max(input_for(output, history), leave_for(output)) + packet_time_of(output);
}

/// Of the data that leaves back to back with the first of these, that which could have left
/// soonest. Its order on the wire is chance, and must not shorten the pause before it.
const Output& longest_held(std::span<const Output> outputs, const History& history) {
  const Output* held = outputs.data();
  if (held->is_call) return *held;
  Nanos busy_until = held->time;
  for (const Output& output : outputs) {
    if (output.time > busy_until + least_pause) break;
    if (output.is_call) continue;
    busy_until = std::max(busy_until, history.free_after(*output.transfer));
    if (able_for(output, history) < able_for(*held, history)) held = &output;
  }
  return *held;
}

/// Whether a pause from `start` cannot have been a wait for what came just before its end.
bool is_own_doing(const Output& output, Nanos start, const History& history, Nanos prompt) {
  const Nanos time = output.time;
  const Nanos length = time - start;
  if (output.is_call) {
    // A call may have waited for the party's own data to leave, and that for its receiver's call.
    const Nanos called = history.last_call_by(time);
    if (time - called <= std::min(prompt, length / 2) &&
        history.next_data_from(called) - called <= prompt)
      return false;
  } else if (output.link->surely_due[output.index()] < start + length / 2) {
    return true;
  }
  return time - history.last_data_by(time) > std::min(prompt, length / 8);
}

/// A rank may call, and go on working until it sends. That is one pause, as is the reverse where
/// two ranks of a host share the work.
void add_pause(std::vector<Pause>& pauses, Pause pause) {
  if (!pauses.empty() && pause.is_sure) {
    const Pause& last = pauses.back();
    const bool goes_on = last.is_call()
                             ? !pause.is_call() && pause.silent_since < last.end
                             : pause.is_call() && pause.ready <= last.transfer->arrival();
    if (goes_on && last.is_sure && !last.is_joined) {
      pause.start -= last.length();
      pause.ready = last.ready;
      pause.is_joined = true;
      pauses.pop_back();
    }
  }
  pauses.push_back(pause);
}

}  // namespace

Idleness idleness_of(const History& history, Period window, Nanos prompt,
                     std::span<const Period> barriers) {
  Idleness found;
  // Some receivers call whenever data comes, even while they compute. Such a call shows no work.
  Nanos last_work = window.start;
  Nanos last_output = window.start;
  Nanos last_sent = 0;
  auto next_data = history.outputs.begin();
  const auto behind_since = [&](auto data) {
    if (data == history.outputs.end()) return latest_time;
    return data->link->overtaken[data->index()];
  };
  const auto add_silence = [&](Period period) {
    if (period.within(window) > least_pause) found.silences.push_back(period.within(window));
  };
  for (const Output& output : history.outputs) {
    const Nanos time = output.time;
    while (next_data != history.outputs.end() && (next_data->is_call || next_data->time < time))
      ++next_data;
    const Nanos previous = output.is_call ? std::max(last_work, last_output) : last_work;
    const bool was_called_for = time - leave_for(output) <= prompt;
    const Output& held =
        time - previous > least_pause && !was_called_for
            ? longest_held(std::span{history.outputs}.subspan(&output - history.outputs.data()),
                           history)
            : output;
    Nanos fed = input_for(held, history);
    const auto next_barrier = std::ranges::lower_bound(barriers, time, {}, &Period::start);
    if (next_barrier != barriers.begin()) fed = std::max(fed, std::prev(next_barrier)->end);
    const Nanos ready = std::max(previous, fed);
    const Nanos able = std::max(fed, leave_for(held)) + packet_time_of(output) + history.untimed;
    const Nanos start = std::max(previous, able);
    const bool paused = time - start > least_pause;
    if (paused && time <= window.end) {
      add_pause(found.pauses, {{start, time},
                               output.link,
                               output.transfer,
                               ready,
                               last_sent,
                               behind_since(next_data),
                               is_own_doing(output, start, history, prompt)});
    }
    const bool knows_start = paused && (output.is_call || output.link->due_is_firm);
    add_silence({last_output, knows_start ? start : time});
    if (knows_start) add_silence({start, time});
    last_output = std::max(last_output, time);
    if (!output.is_call) last_sent = time;
    if (!output.is_call) last_work = std::max(last_work, history.free_after(*output.transfer));
    if (paused) last_work = std::max(last_work, time);
  }
  return found;
}

std::vector<Period> ends_of_rounds(const Island& island) {
  if (!island.is_symmetric() || island.judged_count() < 3 ||
      !std::ranges::all_of(island.links, &Link::is_indexed)) {
    return {};
  }
  std::vector<std::tuple<Nanos, Nanos, std::uint32_t>> sends;
  std::vector<std::uint64_t> counts(island.parties.size());
  std::map<std::uint64_t, std::size_t> parties_by_count;
  for (std::uint32_t party = 0; party < counts.size(); ++party) {
    if (!island.parties[party].judged) continue;
    for (const Link* link : island.parties[party].out) {
      counts[party] += link->earlier.value_or(0);
      Nanos time = 0;
      for (std::size_t i = 0; i < link->served; ++i) {
        time = std::max(time, link->transfers[i].data.time);
        sends.emplace_back(time, link->transfers[i].arrival(), party);
      }
    }
    ++parties_by_count[counts[party]];
  }
  std::ranges::sort(sends);
  std::vector<Period> ends;
  Nanos arrived = 0;
  for (const auto& [time, arrival, party] : sends) {
    arrived = std::max(arrived, arrival);
    if (--parties_by_count[counts[party]] == 0) parties_by_count.erase(counts[party]);
    ++parties_by_count[++counts[party]];
    if (parties_by_count.size() == 1) ends.push_back({time, arrived});
  }
  return ends;
}

}  // namespace rdmascope::job
