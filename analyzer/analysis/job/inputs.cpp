#include "analysis/job/inputs.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

namespace rdmascope::job {
namespace {

constexpr std::size_t most_compared_peers = 16;
constexpr std::size_t most_compared_links = 64;

/// With many peers, comparing each pair of links would cost too much.
bool has_many_inputs(const Island::Party& party) {
  std::set<MemberId> peers;
  for (const Link* in : party.in) peers.insert(in->from);
  return peers.size() > most_compared_peers || party.in.size() > most_compared_links;
}

/// The earliest that a transfer can have reached its receiver.
Nanos seen_whole(const Transfer& transfer) {
  return std::max(transfer.data.time, transfer.data_end);
}

void wait_for_own_transfers(const Island::Party& party) {
  for (Link* out : party.out) {
    out->surely_due.assign(out->served, latest_time);
    out->overtaken.assign(out->served, latest_time);
    out->due.assign(out->served, out->watched.start);
    for (std::size_t i = 1; i < out->served; ++i) {
      const Transfer& before = out->transfers[i - 1];
      out->due[i] = before.has_data() ? seen_whole(before) : out->transfers[i].data.time;
    }
    out->next_due = out->served != 0 ? out->transfers[out->served - 1].arrival() : 0;
  }
}

/// The most transfers that `out` was ever ahead of `in`; nothing if it sent none.
std::optional<std::int64_t> lead_over(const Link& out, const Link& in, Nanos clock_error) {
  std::optional<std::int64_t> lead;
  std::size_t received = 0;
  for (std::size_t i = 0; i < out.served; ++i) {
    const Transfer& sent = out.transfers[i];
    if (!sent.has_data() || sent.data.time > in.watched.end) continue;
    while (received < in.served &&
           seen_whole(in.transfers[received]) <= sent.data.time + clock_error) {
      ++received;
    }
    const auto ahead = static_cast<std::int64_t>(i + 1) - static_cast<std::int64_t>(received);
    lead = std::max(lead.value_or(ahead), ahead);
  }
  return lead;
}

void wait_for_input(Link& out, const Link& in, Nanos clock_error) {
  const std::optional<std::int64_t> lead = lead_over(out, in, clock_error);
  if (!lead) return out.next_due.reset();
  const auto arrival_before = [&](std::size_t index) -> std::optional<Nanos> {
    const std::int64_t needed = static_cast<std::int64_t>(index) - *lead;
    if (needed < 0) return in.watched.start;
    if (needed >= static_cast<std::int64_t>(in.served)) return std::nullopt;
    const Transfer& input = in.transfers[needed];
    return input.data_end != 0 ? std::optional{input.arrival()} : std::nullopt;
  };
  for (std::size_t i = 0; i < out.served; ++i)
    out.due[i] = std::max(out.due[i], arrival_before(i).value_or(out.transfers[i].data.time));
  const std::optional<Nanos> next = arrival_before(out.served);
  out.next_due =
      next && out.next_due ? std::optional{std::max(*next, *out.next_due)} : std::nullopt;
}

/// Like wait_for_input, with all of a party's inputs taken as one.
void wait_for_all_inputs(const Island::Party& party) {
  std::vector<Nanos> arrivals;
  for (const Link* in : party.in) {
    for (std::size_t i = 0; i < in->served; ++i) arrivals.push_back(in->transfers[i].arrival());
  }
  std::ranges::sort(arrivals);
  const auto share = [&](std::size_t sent) {
    return static_cast<std::int64_t>(sent * party.in.size());
  };
  for (Link* out : party.out) {
    std::optional<std::int64_t> lead;
    for (std::size_t i = 0; i < out->served; ++i) {
      if (!out->transfers[i].has_data()) continue;
      const std::int64_t ahead =
          share(i) -
          (std::ranges::upper_bound(arrivals, out->transfers[i].data.time) - arrivals.begin());
      lead = std::max(lead.value_or(ahead), ahead);
    }
    if (!lead) {
      out->next_due.reset();
      continue;
    }
    for (std::size_t i = 0; i <= out->served; ++i) {
      const std::int64_t needed = share(i) - *lead;
      if (needed <= 0) continue;
      const bool has_come = needed <= std::ssize(arrivals);
      if (i < out->served) {
        out->due[i] =
            std::max(out->due[i], has_come ? arrivals[needed - 1] : out->transfers[i].data.time);
      } else if (has_come) {
        out->next_due = std::max(out->next_due.value_or(0), arrivals[needed - 1]);
      } else {
        out->next_due.reset();
      }
    }
  }
}

/// All that a party sent and received, counted from the job's start.
struct Turnover {
  struct Send {
    Nanos time = 0;
    Link* link = nullptr;
    std::size_t index = 0;
  };
  const Island::Party* party;
  std::int64_t sent_earlier = 0;
  std::int64_t received_earlier = 0;
  std::vector<Send> sends;
  std::vector<Nanos> seen;
  std::vector<Nanos> arrivals;

  explicit Turnover(const Island::Party& own) : party{&own} {
    for (const Link* in : own.in) {
      received_earlier += static_cast<std::int64_t>(in->earlier.value_or(0));
      // One that the capture missed came after the one before it, and by the next.
      Nanos time = 0;
      for (std::size_t i = 0; i < in->served; ++i)
        seen.push_back(time = std::max(time, seen_whole(in->transfers[i])));
      for (std::size_t i = in->served; i-- > 0;)
        arrivals.push_back(time = in->transfers[i].has_data() ? in->transfers[i].arrival() : time);
    }
    for (Link* out : own.out) {
      sent_earlier += static_cast<std::int64_t>(out->earlier.value_or(0));
      Nanos time = 0;
      for (std::size_t i = 0; i < out->served; ++i) {
        time = std::max(time, out->transfers[i].data.time);
        sends.push_back({time, out, i});
      }
    }
    std::ranges::sort(seen);
    std::ranges::sort(arrivals);
    std::ranges::stable_sort(sends, {}, &Send::time);
  }

  /// By when so many transfers had come in all; the latest of all times if that is unknown.
  Nanos arrival_of(std::int64_t count) const {
    const std::int64_t index = count - received_earlier - 1;
    return index >= 0 && index < std::ssize(arrivals) ? arrivals[index] : latest_time;
  }

  /// The same for so many on each link.
  Nanos arrival_on_each(std::int64_t count) const {
    Nanos latest = 0;
    for (const Link* in : party->in) {
      const std::int64_t index = count - static_cast<std::int64_t>(in->earlier.value_or(0)) - 1;
      if (index < 0) continue;
      const bool was_seen = index < std::ssize(in->transfers) && in->transfers[index].has_data();
      latest = std::max(latest, was_seen ? in->transfers[index].arrival() : latest_time);
    }
    return latest;
  }
};

/// Where all run the same program, each needs for its nth transfer no more input than any other had
/// for it. That is fewer than n, as somebody has to be first. One that is always late never shows
/// this, and would seem to need input that merely came first. Needs the records' indexes.
void need_no_more_than_others(const Island& island) {
  std::vector<Turnover> turnovers;
  std::set<std::size_t> degrees;
  for (const Island::Party& party : island.parties) {
    if (party.judged && party.in.size() == party.out.size() &&
        std::ranges::all_of(party.in, &Link::is_indexed) &&
        std::ranges::all_of(party.out, &Link::is_indexed)) {
      turnovers.emplace_back(party);
      degrees.insert(party.in.size());
    }
  }
  absl::flat_hash_map<std::int64_t, std::int64_t> least_input;
  const bool is_ring = island.shape == Shape::ring;
  for (const Turnover& each : turnovers) {
    if (!is_ring) break;
    for (std::int64_t n = each.sent_earlier; const Turnover::Send& send : each.sends) {
      const auto seen = std::ranges::upper_bound(each.seen, send.time + island.clock_error);
      std::int64_t& least = least_input.try_emplace(n, n).first->second;
      ++n;
      if (degrees.size() == 1 && send.link->transfers[send.index].has_data())
        least = std::min(least, each.received_earlier + (seen - each.seen.begin()));
    }
  }
  for (const Turnover& each : turnovers) {
    const std::int64_t degree = std::ssize(each.party->in);
    for (std::int64_t n = each.sent_earlier; const auto& [time, link, index] : each.sends) {
      // In an all-to-all it matters whose input has come, and only a round's start tells that.
      const Nanos due = is_ring           ? each.arrival_of(least_input[n])
                        : n % degree == 0 ? each.arrival_on_each(n / degree)
                                          : latest_time;
      link->due_is_firm = true;
      link->due[index] = std::min(link->due[index], due);
      if (!is_ring) link->surely_due[index] = due;
      link->overtaken[index] = each.arrival_of(++n);
    }
  }
}

}  // namespace

void find_due_times(const Island& island) {
  for (const Island::Party& party : island.parties) {
    wait_for_own_transfers(party);
    if (has_many_inputs(party)) {
      wait_for_all_inputs(party);
    } else {
      for (Link* out : party.out) {
        for (const Link* in : party.in) wait_for_input(*out, *in, island.clock_error);
      }
    }
    for (Link* out : party.out) out->due_is_firm = island.shape == Shape::tree;
  }
  if (island.is_symmetric()) need_no_more_than_others(island);
}

}  // namespace rdmascope::job
