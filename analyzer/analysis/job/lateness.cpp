#include "analysis/job/lateness.h"

#include <map>
#include <tuple>

#include "analysis/job/compute_times.h"
#include "analysis/job/history.h"
#include "analysis/job/pace.h"
#include "analysis/job/quantile.h"

namespace rdmascope::job {
namespace {

/// A stretch in which one party could have acted.
struct Hold : Delay {
  std::uint32_t party = 0;
  /// False if it ended just after some input, which may be what the party was waiting for.
  bool blameworthy = true;
  /// It had not yet begun the collective.
  bool asleep = false;
};

std::size_t index_of(const Output& output) {
  return output.transfer - output.link->transfers.data();
}

/// Calls `visit` with each output, and the time from which the party could have made it.
template <typename Visit>
void for_each_chance(const History& history, Visit visit) {
  Nanos busy_until = 0;
  Nanos last_output = 0;
  for (const Output& output : history.outputs) {
    const Transfer& transfer = *output.transfer;
    const std::size_t index = index_of(output);
    const Link& link = *output.link;
    if (!output.is_call) {
      if (transfer.has_call())
        visit(output, std::max({transfer.call_arrival(), link.due[index], busy_until}));
      busy_until = std::max(busy_until, transfer.arrival());
    } else if (index != 0 && transfer.has_data() && link.transfers[index - 1].has_data()) {
      visit(output, std::max({link.transfers[index - 1].arrival(), link.due[index], busy_until,
                              last_output}));
    }
    last_output = output.time;
  }
}

Periods open_periods(std::span<Link* const> links, Nanos end) {
  Periods open;
  for (const Link* link : links) {
    for (std::size_t i = 0; i < link->transfers.size(); ++i) {
      const Transfer& each = link->transfers[i];
      const Nanos start = each.has_call() ? each.call.time : each.data.time;
      if (start != 0 && (i < link->served || link->reliable))
        open.add(
            {start, i < link->served ? std::max(start, each.arrival()) : std::max(start, end)});
    }
  }
  open.seal();
  return open;
}

class Meter {
 public:
  Meter(const Island& island, Nanos flight) : island_{island} {
    histories_.reserve(island.parties.size());
    for (const Island::Party& party : island.parties) histories_.emplace_back(party);
    // Where every rank only ever starts a collective, what seems its reaction is its computing.
    result_.reaction = std::min(usual_reaction(), std::max(2 * flight, 100 * microsecond));
    prompt_ = 3 * result_.reaction + 3 * microsecond;
    least_gap_ = std::max(2 * prompt_, flight);
    rests_ = open_periods(island.links, island.window.end).gaps(least_gap_);
    judged_ = std::ranges::count_if(island_.parties, &Island::Party::judged);
    result_.own_time.resize(histories_.size());
    result_.pauses.resize(histories_.size());
    for (std::uint32_t party = 0; party < histories_.size(); ++party) {
      if (!island.parties[party].judged) continue;
      result_.pauses[party] = pauses_in(histories_[party], island.window, prompt_);
      for (const Output& output : histories_[party].outputs) {
        const Silence silence = silence_before(output, party);
        if (silence.length() > least_gap_) compute_.add(silence);
        if (silence.length() <= prompt_) continue;
        OwnTime& own = result_.own_time[party];
        own.least += silence.within(island.window);
        own.most += Period{std::prev(&output)->time, output.time}.within(island.window);
      }
    }
    compute_.seal();
    for (const History& history : histories_) {
      if (island.shape == Shape::ring && judged_ == histories_.size() && !history.outputs.empty())
        first_to_end_ = std::min(first_to_end_, history.outputs.back().time);
    }
  }

  Lateness measure() && {
    for (std::uint32_t party = 0; party < histories_.size(); ++party) {
      add_late_outputs(party);
      add_late_starts(party);
      add_unfinished(party);
    }
    share_out();
    find_gaps();
    drop_false_starts();
    return std::move(result_);
  }

 private:
  Nanos usual_reaction() const {
    std::vector<Nanos> medians;
    for (const History& history : histories_) {
      std::vector<Nanos> reactions;
      Nanos busy_until = 0;
      for (const Output& output : history.outputs) {
        if (output.is_call) continue;
        const Nanos since =
            std::max(output.transfer->call_arrival(), history.last_arrival_by(output.time));
        if (output.time > since && since > busy_until) reactions.push_back(output.time - since);
        busy_until = std::max(busy_until, output.transfer->arrival());
      }
      if (!reactions.empty()) medians.push_back(quantile(std::move(reactions), 0.5));
    }
    // Those that start a collective, such as a tree's leaves, include their computing.
    return quantile(std::move(medians), 0.25);
  }

  Silence silence_before(const Output& output, std::uint32_t party) const {
    const History& history = histories_[party];
    const Nanos due =
        output.is_call ? history.last_data_by(output.time) : output.link->due[index_of(output)];
    const Nanos before = &output != history.outputs.data() ? std::prev(&output)->time : output.time;
    const bool unprompted = output.time - history.last_input_by(output.time) > prompt_;
    // A sender that only waited for its receiver's call was not computing.
    const bool was_blocked =
        !output.is_call && output.time - output.transfer->call_arrival() <= prompt_;
    return {{was_blocked ? output.time : std::max(due, before), output.time}, party, unprompted};
  }

  /// Blames a party only for the time by which it was silent for longer than its peers.
  void add(Hold hold, const Output& output) {
    if (judged_ < 4 || !island_.parties[hold.party].judged) return add(hold);
    const Silence silence = silence_before(output, hold.party);
    const auto [usual, others_woke] = compute_.judge(silence, few_of(judged_));
    // Nothing in an all-to-all keeps a rank from starting, however much input pours in.
    hold.blameworthy |= island_.shape == Shape::all_to_all && others_woke;
    if (!hold.blameworthy && !hold.asleep) {
      if (others_woke) add(hold);
      return;
    }
    const Nanos overdue = std::min(silence.start + usual, hold.end);
    if (usual != 0 && overdue > hold.start) {
      Hold computing = hold;
      computing.end = hold.start = overdue;
      computing.blameworthy = false;
      add(computing);
    }
    add(hold);
  }

  void add(Hold hold) {
    hold.start = std::max(hold.start, island_.window.start);
    hold.end = std::min(hold.end, island_.window.end);
    if (hold.length() > prompt_) holds_.push_back(hold);
  }

  static Hold hold_until(const Output& output, Nanos start, std::uint32_t party) {
    return {{{start, output.time}, output.link, output.transfer, output.is_call}, party};
  }

  void add_late_outputs(std::uint32_t party) {
    const History& history = histories_[party];
    for_each_chance(history, [&](const Output& output, Nanos start) {
      if (output.time - start <= prompt_) return;
      Hold hold = hold_until(output, start, party);
      if (!output.is_call) {
        hold.blameworthy = output.time - history.last_data_by(output.time) > prompt_;
        return add(hold, output);
      }
      // A call was overdue only if its sender answered at once, and the job was not at rest.
      if (output.transfer->data.time - output.transfer->call_arrival() > prompt_) return;
      hold.start = std::max(start, history.last_input_by(output.time));
      const auto later_rest = rests_.after(output.time);
      if (later_rest != rests_.list().begin())
        hold.start = std::max(hold.start, std::prev(later_rest)->end);
      if (hold.length() > prompt_) add(hold, output);
    });
  }

  /// A receiver calls as soon as it enters a collective, whatever its peers are doing.
  void add_late_starts(std::uint32_t party) {
    if (island_.parties[party].in.empty()) return;
    const History& history = histories_[party];
    const std::vector<Period>& rests = rests_.list();
    for (std::size_t i = 0; i < rests.size(); ++i) {
      const auto first = std::ranges::lower_bound(history.outputs, rests[i].end, {}, &Output::time);
      if (first == history.outputs.end()) break;
      if (i + 1 < rests.size() && first->time > rests[i + 1].start) continue;
      Hold hold = hold_until(*first, rests[i].end, party);
      hold.blameworthy = first->time - history.last_input_by(first->time) > prompt_;
      hold.asleep = true;
      if (hold.length() > prompt_) add(hold, *first);
    }
  }

  /// Without these, the first to end the last compute gap would seem to have been alone in it.
  void add_unfinished(std::uint32_t party) {
    for (const Link* link : island_.parties[party].out) {
      if (!link->is_open() || !link->next_due) continue;
      const Transfer& next = link->transfers[link->served];
      const Period period{std::max(*link->next_due, next.call_arrival()), island_.window.end};
      add({{period, link, &next}, party, /*blameworthy=*/false});
    }
  }

  /// Walks through the holds in time, and charges each stretch to the few that hold in it.
  void share_out() {
    std::vector<std::tuple<Nanos, bool, std::uint32_t>> changes;
    changes.reserve(2 * holds_.size());
    for (std::uint32_t i = 0; i < holds_.size(); ++i) {
      changes.emplace_back(holds_[i].start, true, i);
      changes.emplace_back(holds_[i].end, false, i);
    }
    std::ranges::sort(changes);
    result_.delays.resize(island_.parties.size());
    Nanos before = 0;
    for (const auto& [time, begins, index] : changes) {
      if (time > before) charge({before, time});
      before = time;
      const Hold& hold = holds_[index];
      Holders& holders = island_.parties[hold.party].judged ? inside_ : outside_;
      std::vector<const Hold*>& own = holders[hold.party];
      if (begins) own.push_back(&hold);
      if (!begins) std::erase(own, &hold);
      if (own.empty()) holders.erase(hold.party);
    }
  }

  void charge(Period period) {
    const std::size_t few = few_of(judged_);
    const std::size_t all = inside_.size() + outside_.size();
    if (all > few_of(island_.parties.size())) crowded_.add(period);
    if (period.start >= first_to_end_) return;
    if (inside_.size() > few || (inside_.empty() && all > 1)) return;
    for (const auto& [party, holds] : inside_.empty() ? outside_ : inside_) {
      const auto hold = std::ranges::find_if(holds, &Hold::blameworthy);
      if (hold == holds.end() || (!inside_.empty() && may_be_computing(party, period))) continue;
      std::vector<Delay>& delays = result_.delays[party];
      const Nanos start =
          !delays.empty() && delays.back().end == period.start ? delays.back().start : period.start;
      if (start != period.start) delays.pop_back();
      delays.push_back(**hold);
      delays.back().start = start;
      delays.back().end = period.end;
    }
  }

  /// With few parties in view, those beyond them must show whether all are computing.
  bool may_be_computing(std::uint32_t party, Period period) {
    if (outside_.empty() || (island_.shape == Shape::ring && judged_ >= 3)) return false;
    for (const auto& [other, holds] : outside_) {
      if (std::ranges::any_of(holds, &Hold::asleep)) return true;
    }
    // One with no call open cannot be a rank that called ahead, and so is the one awaited.
    const auto [place, is_new] = awaiting_.try_emplace(party);
    if (is_new) place->second = open_periods(island_.parties[party].in, island_.window.end);
    return place->second.contains(period.start + period.length() / 2);
  }

  void find_gaps() {
    Periods moving;
    for (const Link* link : island_.links) {
      for (const Transfer& each : link->transfers) {
        if (each.has_data()) moving.add({each.data.time, each.arrival()});
      }
    }
    moving.add({island_.window.end, island_.window.end});
    moving.seal();
    const Periods quiets = moving.gaps(0);
    for (const Period quiet : quiets.list()) {
      const Nanos rest = rests_.overlap(quiet);
      result_.longest_wait = std::max(result_.longest_wait, quiet.length() - rest);
      if (quiet.length() <= least_gap_) continue;
      if (2 * crowded_.overlap(quiet) > quiet.length() - rest && 2 * rest < quiet.length()) {
        result_.gaps.add(quiet);
      } else if (rest != 0) {
        result_.gaps.add({quiet.start, std::min(quiet.end, rests_.after(quiet.start)->end)});
        result_.has_rests = true;
      }
    }
  }

  /// By when every party that sends has sent some data, from `time` on.
  Nanos all_have_sent(Nanos time) const {
    Nanos latest = time;
    for (std::size_t party = 0; party < histories_.size(); ++party) {
      if (!island_.parties[party].out.empty())
        latest = std::max(latest, histories_[party].next_data_from(time));
    }
    return latest;
  }

  /// The first to end their computing send a little, and then wait for the rest. That short quiet
  /// lies within the collective.
  void drop_false_starts() {
    Nanos longest = 0;
    for (const Period gap : result_.gaps.list()) longest = std::max(longest, gap.length());
    Periods kept;
    Nanos under_way = all_have_sent(island_.window.start);
    for (const Period gap : result_.gaps.list()) {
      if (gap.start < under_way && 2 * gap.length() < longest) continue;
      kept.add(gap);
      longest = gap.length();
      under_way = all_have_sent(gap.end);
    }
    result_.gaps = std::move(kept);
  }

  using Holders = std::map<std::uint32_t, std::vector<const Hold*>>;

  const Island& island_;
  std::vector<History> histories_;
  /// An output within this time of an input was waiting for it.
  Nanos prompt_ = 0;
  Nanos least_gap_ = 0;
  /// When no call was open.
  Periods rests_;
  ComputeTimes compute_;
  std::vector<Hold> holds_;
  std::size_t judged_ = 0;
  /// As a ring ends or hangs, the last to have work do it alone, and keep nobody waiting.
  Nanos first_to_end_ = latest_time;
  /// By party, the holds that are under way: of those in view, and of the others.
  Holders inside_;
  Holders outside_;
  std::map<std::uint32_t, Periods> awaiting_;
  Periods crowded_;
  Lateness result_;
};

}  // namespace

Lateness measure_lateness(const Island& island, Nanos flight) {
  return Meter{island, flight}.measure();
}

bool can_tell_lateness(const Island& island, const Lateness& lateness) {
  const bool is_whole_pair =
      island.parties.size() == 2 && std::ranges::all_of(island.parties, &Island::Party::judged);
  // The one leaf in view of a tree, called ahead, is alone in every compute gap.
  return island.shape == Shape::ring || island.parties.size() > 3 || is_whole_pair ||
         lateness.has_rests;
}

}  // namespace rdmascope::job
