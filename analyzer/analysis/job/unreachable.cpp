#include "analysis/job/unreachable.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/job/insert_sorted.h"
#include "analysis/job/quantile.h"

namespace rdmascope::job {
namespace {

/// A stream whose packets get no ACK.
struct Unanswered {
  const Link* link = nullptr;
  MemberId sender = 0;
  MemberId receiver = 0;
  /// By when the first of them had surely been lost.
  Nanos since = 0;
  bool retried = false;
};

/// The usual time from a request to its ACK's return, wherever the capture was taken; 0 if unknown.
Nanos round_trip_of(const Link& link) {
  std::vector<Nanos> times;
  for (const Transfer& each : link.transfers) {
    if (each.call_acked == 0 || each.data_acked == 0 || each.data_end == 0) continue;
    times.push_back(each.call_arrival() - each.call.time + each.arrival() - each.data_end);
  }
  return quantile(std::move(times), 0.5);
}

/// When the first of the calls or data that end a link without an ACK was sent. 0 if there are
/// none, or if earlier ones lack their ACKs too.
Nanos unacknowledged_since(const Link& link, bool of_data) {
  Nanos since = 0;
  std::size_t acknowledged = 0;
  std::size_t skipped = 0;
  for (const Transfer& each : link.transfers) {
    const Nanos sent = of_data ? std::max(each.data.time, each.data_end) : each.call.time;
    if ((of_data ? each.data_acked : each.call_acked) != 0) {
      ++acknowledged;
      skipped += std::exchange(since, 0) != 0 ? 1 : 0;
    } else if (since == 0) {
      since = sent;
    }
  }
  return acknowledged > 8 * skipped ? since : 0;
}

class CutFinder {
 public:
  CutFinder(const Graph& graph, const LastStates& last, const Facts& facts)
      : last_{last}, facts_{facts} {
    for (const Link& link : graph.links) {
      Nanos last_answered = 0;
      for (const Transfer& each : link.transfers) {
        if (each.call_acked != 0) last_answered = std::max(last_answered, each.call.time);
        if (each.data_acked != 0) last_answered = std::max(last_answered, each.data_end);
      }
      for (const MemberId id : {link.from, link.to}) {
        Nanos& contact = last_contacts_[{id, link.clock}];
        contact = std::max(contact, last_answered);
      }
    }
  }

  Unreachable find() const {
    std::vector<Unanswered> streams = unanswered_streams();
    if (streams.empty()) return {};
    // Those that were retried are beyond doubt, so the others must not outvote them.
    std::ranges::stable_sort(streams, {}, [](const Unanswered& each) {
      return std::pair{!each.retried, each.since};
    });
    Unreachable found{.members = {streams[0].receiver, streams[0].sender},
                      .was_retried = streams[0].retried};
    for (const Unanswered& each : streams) {
      found.waits.push_back({each.sender, each.receiver, Wait::For::ack});
      std::vector<MemberId> rest = found.members;
      std::erase_if(rest, [&](MemberId id) { return id != each.sender && id != each.receiver; });
      if (!rest.empty() || each.retried) found.members = std::move(rest);
    }
    if (found.members.empty()) {
      found.is_scattered = true;
      for (const Unanswered& each : streams) insert_sorted(found.members, each.receiver);
    } else if (found.members.size() == 2) {
      found.members = failed_ends(streams);
    }
    return found;
  }

 private:
  Nanos last_contact_of(MemberId id, const Link& link) const {
    return last_contacts_.at({id, link.clock});
  }

  std::vector<Unanswered> unanswered_streams() const {
    std::vector<Unanswered> found;
    const auto look = [&](const Link& link, bool of_data) {
      Unanswered stream{&link, of_data ? link.from : link.to, of_data ? link.to : link.from,
                        unacknowledged_since(link, of_data)};
      bool demands_ack = false;
      for (const StreamId id : of_data ? link.data_streams : link.call_streams) {
        const auto place = facts_.transport.backlogs.find(id);
        if (place == facts_.transport.backlogs.end()) continue;
        const Backlog& backlog = place->second;
        const Stream* own = facts_.streams.find(id);
        if (backlog.packets == 0 || own == nullptr || !facts_.transport.sees(own->dst, own->src))
          continue;
        demands_ack |= backlog.demand_count != 0;
        if (!backlog.recovering) continue;
        stream.retried = true;
        if (stream.since == 0)
          stream.since = std::max(backlog.demands.first.time, backlog.last_progress);
      }
      if (stream.since == 0) return;
      stream.since += 5 * round_trip_of(link) / 4 + 2 * microsecond;
      // If both ends were heard from later, and none was demanded, an ACK may only be coalesced.
      const Nanos heard =
          std::min(last_contact_of(stream.sender, link), last_contact_of(stream.receiver, link));
      if (stream.retried || demands_ack || heard <= stream.since) found.push_back(stream);
    };
    // What was in flight when its own capture ended says nothing.
    for (const Link* link : last_.silent_links) {
      look(*link, true);
      look(*link, false);
    }
    return found;
  }

  /// Of the two ends of the first stream, those that may be the one that failed.
  std::vector<MemberId> failed_ends(const std::vector<Unanswered>& streams) const {
    const Unanswered& first = streams[0];
    const auto lives = [&](MemberId id) { return last_contact_of(id, *first.link) > first.since; };
    const bool sender_lives = lives(first.sender);
    if (sender_lives != lives(first.receiver))
      return {sender_lives ? first.receiver : first.sender};
    const bool one_way = std::ranges::all_of(
        streams, [&](const Unanswered& each) { return each.sender == first.sender; });
    const Link& link = *first.link;
    const bool is_data = first.sender == link.from;
    // A NIC finishes a message whatever becomes of its process or its peer.
    const bool breaks_off =
        is_data && !first.retried && link.transfers[link.served - 1].data_end == 0;
    const bool at_receiver = link.views.size() == 1 && last_.members[first.receiver].in_view &&
                             link.vantage == (is_data ? Vantage::receiver : Vantage::sender);
    if (!sender_lives && one_way) {
      if (is_mirrored(first)) return {breaks_off ? first.sender : first.receiver};
      if (at_receiver && !breaks_off) return {first.receiver};
    }
    // One that is alive would have tried to send what it owes to others, if its input came.
    const auto fails_others = [&](MemberId id, MemberId peer) {
      return last_.members[id].in_view && last_.members[id].could_send &&
             std::ranges::any_of(last_.links, [&](const Link* out) {
               return out->from == id && out->to != peer && out->is_open() && out->next_due;
             });
    };
    const bool lost_data = std::ranges::any_of(
        streams, [](const Unanswered& each) { return each.sender == each.link->from; });
    const bool sender_fails = fails_others(first.sender, first.receiver);
    if (one_way && !lost_data && !sender_fails && fails_others(first.receiver, first.sender))
      return {first.receiver};
    return {first.receiver, first.sender};
  }

  /// Whether the capture that shows the packets also shows traffic in which neither end has a part.
  bool is_mirrored(const Unanswered& stream) const {
    const auto is_end = [&](MemberId id) { return id == stream.sender || id == stream.receiver; };
    return stream.link->views.size() == 1 &&
           std::ranges::any_of(last_.links, [&](const Link* other) {
             return other->views == stream.link->views && !is_end(other->from) &&
                    !is_end(other->to);
           });
  }

  const LastStates& last_;
  const Facts& facts_;
  /// By member and clock, when the last request to or from it was sent that got its ACK.
  std::map<std::pair<MemberId, std::uint32_t>, Nanos> last_contacts_;
};

}  // namespace

Unreachable find_unreachable(const Graph& graph, const LastStates& last, const Facts& facts) {
  return CutFinder{graph, last, facts}.find();
}

}  // namespace rdmascope::job
