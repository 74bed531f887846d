#include "analysis/job/inputs.h"

#include <algorithm>
#include <optional>
#include <set>

#include "analysis/job/lateness.h"

namespace rdmascope::job {
namespace {

constexpr std::size_t most_compared_peers = 6;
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

/// How far `out` was ahead of `in` before the capture. Needs the records' indexes.
std::int64_t earlier_lead(const Link& out, const Link& in) {
  return static_cast<std::int64_t>(out.earlier.value_or(0) - in.earlier.value_or(0));
}

/// The lead, from the job's start, that all of a ring or an all-to-all may take. One that is always
/// late never shows it, and would seem to need input that merely came first.
std::optional<std::int64_t> common_lead(const Island& island) {
  if ((island.shape != Shape::ring && island.shape != Shape::all_to_all) ||
      !std::ranges::all_of(island.parties, &Island::Party::judged) ||
      std::ranges::any_of(island.parties, has_many_inputs)) {
    return std::nullopt;
  }
  std::vector<std::int64_t> leads;
  for (const Island::Party& party : island.parties) {
    std::vector<std::int64_t> own;
    for (const Link* out : party.out) {
      for (const Link* in : party.in) {
        const std::optional<std::int64_t> lead = lead_over(*out, *in, island.clock_error);
        if (!lead || !out->earlier || !in->earlier) return std::nullopt;
        own.push_back(*lead + earlier_lead(*out, *in));
      }
    }
    if (own.empty()) return std::nullopt;
    leads.push_back(std::ranges::min(own));
  }
  // A broadcast puts its root further ahead than the others, and the last of the ring behind.
  const std::int64_t most = std::ranges::max(leads);
  const std::size_t alike = std::ranges::count(leads, most);
  return alike >= 3 && alike + few_of(leads.size()) >= leads.size() ? std::optional{most}
                                                                    : std::nullopt;
}

void wait_for_input(Link& out, const Link& in, Nanos clock_error,
                    std::optional<std::int64_t> common) {
  std::optional<std::int64_t> lead = lead_over(out, in, clock_error);
  if (!lead) return out.next_due.reset();
  if (common) lead = std::max(*lead, *common - earlier_lead(out, in));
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

/// Whether a party calls so far ahead that it seldom has all it called for by its next transfer.
bool calls_far_ahead(const Island::Party& party) {
  std::size_t waited = 0;
  std::size_t went_on = 0;
  for (const Link* out : party.out) {
    for (std::size_t i = 1; i < out->served; ++i)
      ++(out->due[i] < out->transfers[i].data.time ? waited : went_on);
  }
  return went_on > 3 * waited;
}

/// A transfer waits for all that the party had called for when it sent the one before.
void wait_for_earlier_calls(const Island::Party& party) {
  // Each call's time, and by when it and all before it had been served.
  std::vector<std::pair<Nanos, Nanos>> calls;
  for (const Link* in : party.in) {
    for (std::size_t i = 0; i < in->transfers.size(); ++i) {
      const Transfer& each = in->transfers[i];
      if (each.has_call())
        calls.emplace_back(each.call.time, i < in->served ? each.arrival() : latest_time);
    }
  }
  std::ranges::sort(calls);
  for (std::size_t i = 1; i < calls.size(); ++i)
    calls[i].second = std::max(calls[i].second, calls[i - 1].second);
  for (Link* out : party.out) {
    for (std::size_t i = 1; i <= out->served; ++i) {
      const auto later =
          std::ranges::upper_bound(calls, std::pair{out->transfers[i - 1].data.time, latest_time});
      if (later == calls.begin()) continue;
      const Nanos served = std::prev(later)->second;
      if (i < out->served) {
        out->due[i] = std::max(out->due[i], std::min(served, out->transfers[i].data.time));
      } else if (served == latest_time) {
        out->next_due.reset();
      } else {
        out->next_due = std::max(out->next_due.value_or(0), served);
      }
    }
  }
}

}  // namespace

void find_due_times(const Island& island) {
  const std::optional<std::int64_t> lead = common_lead(island);
  for (const Island::Party& party : island.parties) {
    wait_for_own_transfers(party);
    if (has_many_inputs(party)) {
      wait_for_earlier_calls(party);
      if (!calls_far_ahead(party)) continue;
      wait_for_own_transfers(party);
      wait_for_all_inputs(party);
      continue;
    }
    for (Link* out : party.out) {
      for (const Link* in : party.in) wait_for_input(*out, *in, island.clock_error, lead);
    }
  }
}

}  // namespace rdmascope::job
