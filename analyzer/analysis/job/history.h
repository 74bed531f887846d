#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "analysis/job/graph.h"
#include "analysis/job/quantile.h"

namespace rdmascope::job {

/// A call or data that a party sent.
struct Output {
  Nanos time = 0;
  const Link* link = nullptr;
  const Transfer* transfer = nullptr;
  bool is_call = false;

  std::size_t index() const { return transfer - link->transfers.data(); }
};

/// All that one party sent and received, in order.
class History {
 public:
  /// `flight` is how long a transfer usually takes.
  History(const Island::Party& party, Nanos flight) {
    const auto is_untimed = [](const Link* link) {
      const auto is_acked = [](const Transfer& each) { return each.data_acked != 0; };
      const std::size_t acked = std::ranges::count_if(link->transfers, is_acked);
      return 2 * acked < link->served;
    };
    if (std::ranges::any_of(party.in, is_untimed) || std::ranges::any_of(party.out, is_untimed))
      untimed = 2 * flight;
    for (const Link* link : party.out) {
      for (const Transfer& each : link->transfers) {
        if (each.has_call()) calls_in_.push_back(each.call.time);
        if (each.has_data()) outputs.push_back({each.data.time, link, &each, false});
      }
    }
    for (const Link* link : party.in) add_input(*link);
    std::ranges::stable_sort(outputs, {}, &Output::time);
    std::vector<Nanos> spacings;
    Nanos last_end = 0;
    for (const Output& output : outputs) {
      if (output.is_call) continue;
      data_out_.push_back(output.time);
      if (last_end != 0) spacings.push_back(std::max<Nanos>(output.time - last_end, 0));
      last_end = output.transfer->data_end;
    }
    spacing_ = quantile(std::move(spacings), 0.1);
    std::ranges::sort(calls_in_);
    std::ranges::sort(data_in_);
    for (std::size_t i = 1; i < data_in_.size(); ++i)
      data_in_[i].second = std::max(data_in_[i].second, data_in_[i - 1].second);
  }

  /// Unlike the next, this leaves out data that is still on its way.
  Nanos last_arrival_by(Nanos time) const {
    const auto later = std::ranges::upper_bound(data_in_, time, {}, &Arrivals::value_type::second);
    return later == data_in_.begin() ? 0 : std::prev(later)->second;
  }
  Nanos last_data_by(Nanos time) const {
    const auto later = std::ranges::upper_bound(data_in_, std::pair{time, latest_time});
    return later == data_in_.begin() ? 0 : std::prev(later)->second;
  }
  Nanos last_call_by(Nanos time) const {
    const auto later = std::ranges::upper_bound(calls_in_, time);
    return later == calls_in_.begin() ? 0 : *std::prev(later);
  }

  /// By when its NIC was done with this data: once that was acknowledged, or after as long as lies
  /// between transfers that it sends back to back.
  Nanos free_after(const Transfer& sent) const {
    return sent.data_end != 0 ? std::min(sent.arrival(), sent.data_end + spacing_) : sent.arrival();
  }

  /// When it next sent data; the latest of all times if it never did.
  Nanos next_data_from(Nanos time) const {
    const auto next = std::ranges::lower_bound(data_out_, time);
    return next != data_out_.end() ? *next : latest_time;
  }

  std::vector<Output> outputs;
  /// How much later than it seems an input may have come, because a link's ACKs are not known.
  Nanos untimed = 0;

 private:
  /// When each input was seen, and by when it and all before it had surely arrived.
  using Arrivals = std::vector<std::pair<Nanos, Nanos>>;

  void add_input(const Link& link) {
    Nanos seen = 0;
    bool follows_hole = false;
    for (const Transfer& each : link.transfers) {
      if (each.has_call()) outputs.push_back({each.call.time, &link, &each, true});
      follows_hole |= !each.has_data();
      if (!each.has_data()) continue;
      // Data that the capture missed may have come at any time between its neighbours.
      if (std::exchange(follows_hole, false) && seen != 0)
        data_in_.emplace_back(seen, each.data.time);
      seen = std::max(each.data.time, each.data_end);
      data_in_.emplace_back(seen, each.arrival());
    }
  }

  std::vector<Nanos> calls_in_;
  Arrivals data_in_;
  std::vector<Nanos> data_out_;
  Nanos spacing_ = 0;
};

}  // namespace rdmascope::job
