#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "analysis/job/graph.h"

namespace rdmascope::job {

/// A call or data that a party sent.
struct Output {
  Nanos time = 0;
  const Link* link = nullptr;
  const Transfer* transfer = nullptr;
  bool is_call = false;
};

/// All that one party sent and received, in order.
class History {
 public:
  explicit History(const Island::Party& party) {
    for (const Link* link : party.out) {
      for (const Transfer& each : link->transfers) {
        if (each.has_call()) calls_in_.emplace_back(each.call.time, each.call_arrival());
        if (each.has_data()) outputs.push_back({each.data.time, link, &each, false});
      }
    }
    for (const Link* link : party.in) {
      for (const Transfer& each : link->transfers) {
        if (each.has_call()) outputs.push_back({each.call.time, link, &each, true});
        if (each.has_data())
          data_in_.emplace_back(std::max(each.data.time, each.data_end), each.arrival());
      }
    }
    std::ranges::stable_sort(outputs, {}, &Output::time);
    for (const Output& output : outputs) {
      if (!output.is_call) data_out_.push_back(output.time);
    }
    for (Arrivals* arrivals : {&calls_in_, &data_in_}) {
      std::ranges::sort(*arrivals);
      for (std::size_t i = 1; i < arrivals->size(); ++i)
        (*arrivals)[i].second = std::max((*arrivals)[i].second, (*arrivals)[i - 1].second);
    }
  }

  /// Unlike the next, this leaves out data that is still on its way.
  Nanos last_arrival_by(Nanos time) const {
    const auto later = std::ranges::upper_bound(data_in_, time, {}, &Arrivals::value_type::second);
    return later == data_in_.begin() ? 0 : std::prev(later)->second;
  }
  Nanos last_data_by(Nanos time) const { return last_by(data_in_, time); }
  Nanos last_input_by(Nanos time) const {
    return std::max(last_by(data_in_, time), last_by(calls_in_, time));
  }

  /// When it next sent data; the latest of all times if it never did.
  Nanos next_data_from(Nanos time) const {
    const auto next = std::ranges::lower_bound(data_out_, time);
    return next != data_out_.end() ? *next : latest_time;
  }

  std::vector<Output> outputs;

 private:
  /// When each input was seen, and by when it and all before it had surely arrived.
  using Arrivals = std::vector<std::pair<Nanos, Nanos>>;

  static Nanos last_by(const Arrivals& arrivals, Nanos time) {
    const auto later = std::ranges::upper_bound(arrivals, std::pair{time, latest_time});
    return later == arrivals.begin() ? 0 : std::prev(later)->second;
  }

  Arrivals calls_in_;
  Arrivals data_in_;
  std::vector<Nanos> data_out_;
};

}  // namespace rdmascope::job
