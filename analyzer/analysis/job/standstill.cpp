// Follows the waits that are left when a capture ends, to the member that waits for nobody.
#include <map>
#include <set>

#include "analysis/job/insert_sorted.h"
#include "analysis/job/verdicts.h"

namespace rdmascope::job {
namespace {

using Kind = Standstill::Kind;

/// One member when the capture ends.
struct LastState {
  /// Those that have a call open with it.
  std::set<MemberId> owes;
  std::set<std::uint32_t> owing_ranks;
  bool awaits_data = false;
  /// It has data for a receiver that has stopped calling.
  bool awaits_call = false;
  bool owes_call = false;
  /// It owes data for which its input has come.
  bool could_send = false;
  bool in_view = false;
  /// The most transfers of the last collective on one link, into it and out of it.
  std::int64_t received = 0;
  std::int64_t sent = 0;
  Nanos last_collective = 0;
  Nanos last_output = 0;
  Nanos last_ack = 0;
  /// The last time that a packet is known to have crossed its link.
  Nanos last_contact = 0;
  /// When the last request that it acknowledged was sent.
  Nanos last_reached = 0;
};

/// A stream whose packets get no ACK.
struct Unanswered {
  const Link* link = nullptr;
  MemberId sender = 0;
  MemberId receiver = 0;
  Nanos since = 0;
  bool retried = false;
};

std::int64_t in_last_collective(const Link& link, std::size_t transfers) {
  return static_cast<std::int64_t>(transfers) - link.before_last_collective;
}

/// By when the first request of a stream that was retried in vain had surely been lost.
Nanos lost_by(const Unanswered& stream) {
  const bool is_data = stream.sender == stream.link->from;
  Nanos lost = latest_time;
  Nanos round_trip = latest_time;
  for (const Transfer& each : stream.link->transfers) {
    const Nanos sent = is_data ? std::max(each.data.time, each.data_end) : each.call.time;
    const Nanos acked = is_data ? each.data_acked : each.call_acked;
    if (acked != 0) lost = latest_time;
    if (acked == 0 && sent != 0) lost = std::min(lost, sent);
    if (each.call_acked != 0 && each.data_acked != 0 && each.data_end != 0) {
      round_trip = std::min(round_trip,
                            each.call_arrival() - each.call.time + each.arrival() - each.data_end);
    }
  }
  if (!stream.retried || lost == latest_time || round_trip == latest_time) return latest_time;
  return lost + 2 * round_trip + 5 * microsecond;
}

class Tracer {
 public:
  Tracer(const Graph& graph, const Facts& facts)
      : graph_{graph}, job_{graph.job}, facts_{facts}, states_(job_.members.size()) {
    for (MemberId id = 0; id < states_.size(); ++id) states_[id].in_view = job_.members[id].in_view;
    for (const Link& link : graph.links) note_history(link);
    for (const Link& link : graph.links) {
      if (is_current(link)) {
        links_.push_back(&link);
        found_.silence = std::max(found_.silence, silence_on(link));
      } else {
        states_[link.from].in_view = states_[link.to].in_view = false;
      }
    }
    for (const Link* link : links_) note_waits(*link);
  }

  std::optional<Standstill> trace() && {
    if (!find_unreachable() && !find_stopped()) return std::nullopt;
    if (found_.members.size() == 1 && !found_.rank)
      found_.rank = sole_rank(job_, found_.members[0]);

    const auto is_suspect = [&](MemberId id) {
      return std::ranges::count(found_.members, id) != 0;
    };
    for (const Link* link : links_) {
      if (!is_suspect(link->from) && !is_suspect(link->to)) continue;
      cite(found_, *link, link->transfers[std::min(link->served, link->transfers.size() - 1)]);
    }
    found_.span.include(facts_.census.span.last);
    return std::move(found_);
  }

 private:
  void note_history(const Link& link) {
    LastState& from = states_[link.from];
    LastState& to = states_[link.to];
    Nanos& progress = progress_[link.clock];
    for (const Transfer& each : link.transfers) {
      from.last_output = std::max(from.last_output, each.data.time);
      to.last_output = std::max(to.last_output, each.call.time);
      from.last_ack = std::max(from.last_ack, each.call_acked);
      to.last_ack = std::max(to.last_ack, each.data_acked);
      if (each.call_acked != 0) from.last_reached = std::max(from.last_reached, each.call.time);
      if (each.data_acked != 0) to.last_reached = std::max(to.last_reached, each.data_end);
      for (LastState* end : {&from, &to})
        end->last_contact = std::max({end->last_contact, each.call_acked, each.data_acked});
      progress = std::max({progress, each.call_arrival(), each.arrival()});
    }
    from.last_collective = to.last_collective = link.last_collective;
    from.sent = std::max(from.sent, in_last_collective(link, link.served));
    to.received = std::max(to.received, in_last_collective(link, link.served));
  }

  Nanos silence_on(const Link& link) const { return link.watched.end - progress_.at(link.clock); }

  /// Whether the link was still watched when the job stopped, and its last transfers were seen.
  bool is_current(const Link& link) const {
    constexpr Nanos time_to_stop = 100 * millisecond;
    if (!link.reliable || link.watched.end < link.last_collective ||
        silence_on(link) < -time_to_stop) {
      return false;
    }
    const FrameNumber last_data = link.served != 0 ? link.transfers[link.served - 1].data.frame : 0;
    const auto& losses = facts_.transport.losses;
    return !link.is_open() || std::ranges::none_of(link.data_streams, [&](StreamId id) {
      const auto found = std::ranges::lower_bound(losses, id, {}, &StreamLosses::stream);
      return found != losses.end() && found->stream == id &&
             found->capture_missed.span.last.frame > last_data &&
             found->capture_missed.span.last.time >= link.transfers[link.served].call.time &&
             (link.served == 0 ||
              found->capture_missed.span.last.time > link.transfers[link.served - 1].data_end);
    });
  }

  void add_wait(MemberId waiter, MemberId awaited, Wait::For what) {
    if (known_waits_.emplace(waiter, awaited, what).second)
      found_.waits.push_back({waiter, awaited, what});
  }

  void note_waits(const Link& link) {
    if (link.from == link.to) return;
    LastState& from = states_[link.from];
    LastState& to = states_[link.to];
    if (link.is_open()) {
      from.owes.insert(link.to);
      from.owing_ranks.insert(link.tags.begin(), link.tags.end());
      from.could_send |= link.next_due.has_value();
      to.awaits_data = true;
      add_wait(link.to, link.from, Wait::For::data);
      return;
    }
    // The links of one collective carry equally many transfers, so this one has more to come.
    if (in_last_collective(link, link.served) < std::max(from.received, from.sent) &&
        link.transfers.back().arrival() >= previous_collective(link)) {
      from.awaits_call = to.owes_call = true;
      add_wait(link.from, link.to, Wait::For::call);
    }
  }

  /// A link that was idle in this collective and the one before belongs to another algorithm.
  Nanos previous_collective(const Link& link) const {
    const auto last =
        std::ranges::lower_bound(job_.collectives, link.last_collective, {}, &Collective::end);
    return last == job_.collectives.begin() ? 0 : std::prev(last)->start;
  }

  std::vector<Unanswered> unanswered_streams() const {
    std::vector<Unanswered> found;
    const auto look = [&](const Link& link, StreamId id, MemberId sender, MemberId receiver) {
      const auto place = facts_.transport.backlogs.find(id);
      if (place == facts_.transport.backlogs.end() || place->second.packets == 0) return;
      const Backlog& backlog = place->second;
      if (!link.acks_fit && !backlog.recovering) return;
      const Stream* stream = facts_.streams.find(id);
      if (stream == nullptr || !facts_.transport.sees(stream->dst, stream->src)) return;
      const Nanos since = std::max(backlog.demands.first.time, backlog.last_progress);
      // Without a retry, a receiver that was heard from later may have sent an ACK that was missed.
      const Nanos slack = 4 * backlog.round_trip + 10 * microsecond;
      if (backlog.recovering || states_[receiver].last_contact <= since + slack)
        found.push_back({&link, sender, receiver, since + slack / 2, backlog.recovering});
    };
    for (const Link* link : links_) {
      // What was in flight when its own capture ended says nothing.
      if (2 * silence_on(*link) < found_.silence) continue;
      for (const StreamId id : link->data_streams) look(*link, id, link->from, link->to);
      for (const StreamId id : link->call_streams) look(*link, id, link->to, link->from);
    }
    const bool doubtful =
        !is_anything_open() || (found.size() == 1 && facts_.totals.capture_missed_packets != 0);
    if (doubtful && std::ranges::none_of(found, &Unanswered::retried)) found.clear();
    return found;
  }

  bool is_anything_open() const { return std::ranges::any_of(states_, &LastState::awaits_data); }

  bool find_unreachable() {
    std::vector<Unanswered> streams = unanswered_streams();
    if (streams.empty()) return false;
    // Those that were retried are beyond doubt, so the others must not outvote them.
    std::ranges::stable_sort(streams, [](const Unanswered& a, const Unanswered& b) {
      return std::pair{!a.retried, a.since} < std::pair{!b.retried, b.since};
    });
    const Unanswered& first = streams[0];
    std::vector<MemberId> common{first.receiver, first.sender};
    for (const Unanswered& each : streams) {
      add_wait(each.sender, each.receiver, Wait::For::ack);
      std::vector<MemberId> rest = common;
      std::erase_if(rest, [&](MemberId id) { return id != each.sender && id != each.receiver; });
      if (!rest.empty() || each.retried) common = std::move(rest);
    }
    found_.kind = common.empty() ? Kind::ambiguous : Kind::unreachable;
    if (common.empty()) {
      for (const Unanswered& each : streams) insert_sorted(common, each.receiver);
    } else if (common.size() == 2) {
      Nanos lost = latest_time;
      for (const Unanswered& each : streams) {
        if (std::minmax(each.sender, each.receiver) == std::minmax(first.sender, first.receiver))
          lost = std::min(lost, lost_by(each));
      }
      const auto lives = [&](MemberId id) {
        return states_[id].last_contact > first.since || states_[id].last_reached > lost;
      };
      const bool sender_lives = lives(first.sender);
      const bool receiver_lives = lives(first.receiver);
      const bool one_way = std::ranges::all_of(
          streams, [&](const Unanswered& each) { return each.sender == first.sender; });
      if (sender_lives != receiver_lives) {
        common = {sender_lives ? first.receiver : first.sender};
      } else if (!sender_lives && one_way && leaves_its_host(first)) {
        common = {first.receiver};
      }
    }
    found_.members = std::move(common);
    return true;
  }

  /// Whether a capture that shows the packets was taken beyond their sender's own link: it then
  /// shows traffic in which the sender has no part.
  bool leaves_its_host(const Unanswered& stream) const {
    return stream.link->views.size() == 1 && std::ranges::any_of(links_, [&](const Link* other) {
             return other->views == stream.link->views && other->from != stream.sender &&
                    other->to != stream.sender;
           });
  }

  template <typename Test>
  std::vector<MemberId> members_that(Test test) const {
    std::vector<MemberId> found;
    for (MemberId id = 0; id < states_.size(); ++id) {
      if (test(states_[id])) found.push_back(id);
    }
    return found;
  }

  /// Whether `measure` is the same for all links that one clock times.
  template <typename Measure>
  bool is_level(Measure measure) const {
    std::map<std::uint32_t, std::int64_t> levels;
    return std::ranges::all_of(links_, [&](const Link* link) {
      const std::int64_t own = measure(*link);
      return levels.try_emplace(link->clock, own).first->second == own;
    });
  }

  /// In a whole collective all links carry the same, or each what it did in the one before. Where
  /// collectives overlap, only the counts over the whole job come out level.
  bool is_last_collective_whole() const {
    const auto repeats = [](const Link* link) {
      return link->in_previous_collective == in_last_collective(*link, link->served);
    };
    return is_level([](const Link& link) { return in_last_collective(link, link.served); }) ||
           is_level([](const Link& link) { return link.earlier.value_or(0) + link.served; }) ||
           std::ranges::all_of(links_, repeats);
  }

  /// Receivers may have called ahead for the next collective: all of them, or those that did
  /// before.
  bool is_between_collectives() const {
    const auto is_as_before = [](const Link* link) {
      return link->is_open() == link->called_ahead;
    };
    const bool may_hide_calls = std::ranges::any_of(links_, &Link::matched_by_order) &&
                                std::ranges::any_of(links_, &Link::called_ahead);
    return is_last_collective_whole() &&
           (!is_anything_open() || may_hide_calls || std::ranges::all_of(links_, &Link::is_open) ||
            std::ranges::all_of(links_, is_as_before));
  }

  /// Without a compute gap or the records' indexes, the links' counts have no common start. Calls
  /// that were posted ahead then look like those that were never served.
  bool lacks_a_start() const {
    // Waits that lead nowhere are also what a misplaced gap gives.
    const auto lacks = [&](const Link* link) {
      return !link->earlier && (link->last_collective == 0 || found_.kind == Kind::ambiguous);
    };
    return found_.kind != Kind::stopped_process && std::ranges::all_of(links_, lacks);
  }

  /// Whether the job would look whole, but for packets that the capture may have missed.
  bool rests_on_missed_packets() const {
    if (facts_.totals.capture_missed_packets == 0) return false;
    // Where only the order matches data with calls, any missed packet upsets the counts.
    if (found_.kind != Kind::stopped_process &&
        std::ranges::any_of(graph_.links, &Link::matched_by_order)) {
      return true;
    }
    // A hang spreads to nearly all, and leaves more links short than the capture's drops would.
    std::set<MemberId> waiters;
    for (const Wait& wait : found_.waits) waiters.insert(wait.waiter);
    const auto count = [](const Link* link) { return in_last_collective(*link, link->served); };
    const std::int64_t most = count(std::ranges::max(links_, {}, count));
    const auto short_links =
        std::ranges::count_if(links_, [&](const Link* link) { return count(link) < most; });
    const double missed_share = static_cast<double>(facts_.totals.capture_missed_packets) /
                                static_cast<double>(facts_.totals.rdma_packets);
    return 2 * waiters.size() <= states_.size() || (links_.size() > 2 && short_links == 1) ||
           static_cast<double>(short_links) <
               10 * missed_share * static_cast<double>(links_.size());
  }

  std::vector<MemberId> suspects() const {
    auto owes_and_waits_for_nobody = members_that([](const LastState& state) {
      return state.in_view && !state.owes.empty() && !state.awaits_data && !state.awaits_call;
    });
    if (!owes_and_waits_for_nobody.empty()) return owes_and_waits_for_nobody;
    // One that stopped with calls of its own open closes a circle of waits, but has its input.
    const bool others_could = !members_that([](const LastState& state) {
                                 return !state.in_view && state.could_send;
                               }).empty();
    auto has_its_input = members_that([&](const LastState& state) {
      return state.in_view && state.could_send && !state.awaits_call &&
             (!others_could || (job_.shape == Shape::ring && state.received > state.sent));
    });
    if (!has_its_input.empty()) return has_its_input;
    return members_that([](const LastState& state) {
      return state.in_view && state.owes_call && !state.awaits_data && !state.awaits_call;
    });
  }

  /// In an all-to-all, one that stopped owes data to many, and those it blocks owe far fewer.
  std::vector<MemberId> owing_most(std::vector<MemberId> members) const {
    const auto debts = [&](MemberId id) { return states_[id].owes.size(); };
    std::ranges::stable_sort(members, std::greater{}, debts);
    if (members.size() > 1 && debts(members[0]) > 2 * debts(members[1])) members.resize(1);
    return members;
  }

  bool find_stopped() {
    if (found_.waits.empty() || is_between_collectives()) return false;
    std::vector<MemberId> members = suspects();
    if (members.empty()) {
      members = members_that([](const LastState& state) {
        return !state.in_view && (!state.owes.empty() || state.owes_call) && !state.awaits_call;
      });
      // The member that a chain of waits ends at is the one to look at first.
      std::ranges::stable_sort(members, {}, [&](MemberId id) {
        return std::pair{states_[id].awaits_data, !states_[id].could_send};
      });
      found_.kind = Kind::out_of_view;
    }
    if (members.empty()) {
      members = members_that([](const LastState& state) { return !state.owes.empty(); });
      found_.kind = Kind::ambiguous;
      if (members.empty()) return false;
    }
    if (job_.shape == Shape::all_to_all && found_.kind != Kind::out_of_view) {
      members = owing_most(std::move(members));
      if (members.size() == 1 && states_[members[0]].in_view) found_.kind = Kind::stopped;
    }
    found_.members = std::move(members);
    if (found_.kind == Kind::stopped) describe_stop();
    if (!is_anything_open() || lacks_a_start() || rests_on_missed_packets())
      found_.kind = Kind::perhaps_finished;
    return true;
  }

  void describe_stop() {
    // A host's NICs may each carry a ring of their own, and it stops them all.
    std::set<MemberId> parts;
    for (const MemberId id : found_.members) parts.insert(graph_.parts[id]);
    if (parts.size() != found_.members.size()) {
      found_.kind = Kind::ambiguous;
      return;
    }
    const LastState& state = states_[found_.members[0]];
    // An ACK from before the collective leaves open that it died while it was computing.
    if (state.last_ack > std::max(state.last_output, state.last_collective))
      found_.kind = Kind::stopped_process;
    if (found_.members.size() == 1 && job_.shape == Shape::all_to_all && !job_.hides_ranks &&
        job_.numbering == Numbering::ranks && state.owing_ranks.size() == 1) {
      found_.rank = *state.owing_ranks.begin();
    }
  }

  const Graph& graph_;
  const Job& job_;
  const Facts& facts_;
  std::vector<LastState> states_;
  /// By clock, the job's last new packet.
  std::map<std::uint32_t, Nanos> progress_;
  std::vector<const Link*> links_;
  std::set<std::tuple<MemberId, MemberId, Wait::For>> known_waits_;
  Standstill found_;
};

}  // namespace

std::optional<Standstill> find_standstill(const Graph& graph, const Facts& facts) {
  return Tracer{graph, facts}.trace();
}

}  // namespace rdmascope::job
