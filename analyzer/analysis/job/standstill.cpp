// Follows the waits that are left when a capture ends, to the member that waits for nobody.
#include <algorithm>
#include <set>
#include <tuple>

#include "analysis/job/finished.h"
#include "analysis/job/insert_sorted.h"
#include "analysis/job/last_state.h"
#include "analysis/job/unreachable.h"
#include "analysis/job/verdicts.h"

namespace rdmascope::job {
namespace {

using Kind = Standstill::Kind;

bool withholds_calls(const LastState& state) {
  return state.in_view && state.owes_call && !state.awaits_data && !state.awaits_call;
}

class Tracer {
 public:
  Tracer(const Graph& graph, const Facts& facts)
      : graph_{graph}, job_{graph.job}, facts_{facts}, last_{last_states_of(graph, facts)} {}

  std::optional<Standstill> trace() && {
    Unreachable cut = find_unreachable(graph_, last_, facts_);
    if (!is_believable(cut)) cut = {};
    if (!cut.members.empty()) {
      found_.kind = cut.is_scattered ? Kind::ambiguous : Kind::unreachable;
      found_.members = std::move(cut.members);
    } else if (!find_stopped()) {
      return std::nullopt;
    }
    if (found_.members.size() == 1 && !found_.rank)
      found_.rank = sole_rank(job_, found_.members[0]);
    found_.silence = last_.silence;
    found_.waits = last_.waits;
    found_.waits.insert(found_.waits.end(), cut.waits.begin(), cut.waits.end());
    const auto key = [](const Wait& each) {
      return std::tuple{each.waiter, each.awaited, each.what};
    };
    std::ranges::sort(found_.waits, {}, key);
    const auto is_same = [&](const Wait& a, const Wait& b) { return key(a) == key(b); };
    found_.waits.erase(std::unique(found_.waits.begin(), found_.waits.end(), is_same),
                       found_.waits.end());

    const std::set<MemberId> suspects{found_.members.begin(), found_.members.end()};
    for (const Link* link : last_.links) {
      if (!suspects.contains(link->from) && !suspects.contains(link->to)) continue;
      cite(found_, *link, link->transfers[std::min(link->served, link->transfers.size() - 1)]);
    }
    found_.span.include(facts_.census.span.last);
    return std::move(found_);
  }

 private:
  /// The members in view that could go on.
  std::vector<MemberId> suspects() const {
    auto owing = last_.members_that([](const LastState& state) {
      return state.in_view && state.owes_data && !state.awaits_data && !state.awaits_call;
    });
    if (!owing.empty()) return owing;
    // One that stopped with calls of its own open closes a circle of waits, but has its input.
    owing = last_.members_that([](const LastState& state) {
      return state.in_view && state.could_send && !state.awaits_call;
    });
    if (!owing.empty()) return owing;
    return last_.members_that(withholds_calls);
  }

  /// Where all run the same program, the one that stopped has sent least of those that owe data.
  /// The others went on for as long as they could, and some may have finished.
  std::vector<MemberId> furthest_behind(std::vector<MemberId> members) const {
    const bool is_ring = job_.shape == Shape::ring;
    const bool sees_all = std::ranges::all_of(last_.members, &LastState::in_view);
    // An all-to-all's later rounds are not called for yet, and a stopped rank seems to await that.
    if (members.empty()) {
      members = last_.members_that([&](const LastState& state) {
        return state.in_view && state.owes_next && (sees_all || (state.could_send && !is_ring));
      });
    }
    // One whose next turn has no call may be waiting for a rank that is out of view.
    if (!is_ring && !sees_all) {
      std::erase_if(members, [&](MemberId id) {
        return last_.members[id].owes_data && !last_.members[id].owes_next;
      });
    }
    if (is_ring) {
      for (const MemberId id : last_.members_that(withholds_calls)) insert_sorted(members, id);
    }
    if (members.empty()) return members;
    const auto sent = [&](MemberId id) { return last_.members[id].sent; };
    const std::int64_t least = sent(std::ranges::min(members, {}, sent));
    std::erase_if(members, [&](MemberId id) { return sent(id) > least; });
    const auto is_rival = [&](MemberId id) {
      const LastState& state = last_.members[id];
      if (!state.owes_data || state.awaits_call || std::ranges::binary_search(members, id))
        return false;
      // In a ring, all that a member sends is seen with its receiver.
      return is_ring
                 ? state.sent < least
                 : state.in_view && state.sent <= least && !graph_.may_share_host(id, members[0]);
    };
    for (MemberId id = 0; id < last_.members.size() && !sees_all; ++id) {
      if (is_rival(id)) return {};
    }
    return members;
  }

  std::vector<MemberId> stopped_members() const {
    const bool is_symmetric = job_.shape == Shape::ring || job_.shape == Shape::all_to_all;
    return is_symmetric && last_.are_counts_comparable ? furthest_behind(suspects()) : suspects();
  }

  /// Without a retry, an ACK may only have been missed. The capture must then show no drops, and
  /// the job must be unfinished. A lone such sign also needs waits that lead to none but its ends.
  bool is_believable(const Unreachable& cut) const {
    if (cut.members.empty() || cut.was_retried) return cut.was_retried;
    if (facts_.totals.capture_missed_packets != 0 || is_between_collectives(last_)) return false;
    const auto is_end = [&](MemberId id) {
      return id == cut.waits[0].waiter || id == cut.waits[0].awaited;
    };
    return cut.waits.size() > 1 || std::ranges::all_of(stopped_members(), is_end);
  }

  bool find_stopped() {
    if (last_.waits.empty() || last_.silent_links.empty() || is_between_collectives(last_))
      return false;
    std::vector<MemberId> members = stopped_members();
    if (members.empty()) {
      members = last_.members_that([](const LastState& state) {
        return !state.in_view && (state.owes_data || state.owes_call) && !state.awaits_call;
      });
      // The member that a chain of waits ends at is the one to look at first.
      std::ranges::stable_sort(members, {}, [&](MemberId id) {
        return std::pair{last_.members[id].awaits_data, !last_.members[id].could_send};
      });
      found_.kind = Kind::out_of_view;
    }
    if (members.empty()) {
      members = last_.members_that([](const LastState& state) { return state.owes_data; });
      found_.kind = Kind::ambiguous;
      if (members.empty()) return false;
    }
    found_.members = std::move(members);
    if (found_.kind == Kind::stopped) describe_stop();
    if (may_have_finished(last_, found_, facts_)) found_.kind = Kind::perhaps_finished;
    return true;
  }

  void describe_stop() {
    const MemberId member = found_.members[0];
    // A host stops all its NICs, but two hosts seldom stop together.
    const auto is_mate = [&](MemberId id) { return graph_.may_share_host(member, id); };
    if (!std::all_of(found_.members.begin() + 1, found_.members.end(), is_mate)) {
      found_.kind = Kind::ambiguous;
      return;
    }
    if (acknowledged_after_stopping(member)) found_.kind = Kind::stopped_process;
    if (found_.members.size() > 1 || job_.shape != Shape::all_to_all || job_.hides_ranks ||
        job_.numbering != Numbering::ranks) {
      return;
    }
    // In an all-to-all each rank's data is its own, so a stopped one shows even on a shared NIC.
    std::set<std::uint32_t> owing;
    for (const Link* link : last_.links) {
      if (link->from == member && link->is_open())
        owing.insert(link->tags.begin(), link->tags.end());
    }
    if (owing.size() == 1) found_.rank = *owing.begin();
  }

  /// An ACK from before the last collective leaves open that it died while it was computing.
  bool acknowledged_after_stopping(MemberId member) const {
    Nanos last_output = 0;
    Nanos last_ack = 0;
    for (const Link& link : graph_.links) {
      if (link.from != member && link.to != member) continue;
      const bool sends = link.from == member;
      last_output = std::max(last_output, link.last_collective);
      for (const Transfer& each : link.transfers) {
        last_output = std::max(last_output, sends ? each.data.time : each.call.time);
        last_ack = std::max(last_ack, sends ? each.call_acked : each.data_acked);
      }
    }
    return last_ack > last_output;
  }

  const Graph& graph_;
  const Job& job_;
  const Facts& facts_;
  const LastStates last_;
  Standstill found_;
};

}  // namespace

std::optional<Standstill> find_standstill(const Graph& graph, const Facts& facts) {
  return Tracer{graph, facts}.trace();
}

}  // namespace rdmascope::job
