#include "analysis/path/fates.h"

#include <algorithm>
#include <utility>

namespace rdmascope {
namespace {

Unmatched unmatched_of(const Passage& passage) {
  return {passage.moment, passage.flow, passage.wire_length, passage.duty};
}

template <typename T>
T& grown_to(std::vector<T>& items, std::size_t index) {
  if (index >= items.size()) items.resize(index + 1);
  return items[index];
}

}  // namespace

std::int64_t FateWatcher::Exchange::unwrap(std::uint32_t sequence, int bits) {
  if (!std::exchange(started, true)) position = sequence;
  const std::uint32_t step = (sequence - static_cast<std::uint32_t>(position)) << (32 - bits);
  return position += static_cast<std::int32_t>(step) >> (32 - bits);
}

template <typename Judge>
void FateWatcher::settle(OpenSet& set, std::int64_t first, std::int64_t last, const Judge& judge) {
  if (set.empty()) return;
  for (auto entry = set.lower_bound(first); entry != set.end() && entry->first <= last;) {
    report_(entry->second.packet, judge(entry->first, entry->second));
    entry = set.erase(entry);
    --open_count_;
  }
}

void FateWatcher::add(const Passage& passage, bool unmatched, std::uint32_t opposite_flow) {
  if (passage.duty == Duty::bystander) return;
  if (passage.duty == Duty::iwarp_segment) return add_iwarp(passage, unmatched, opposite_flow);
  if (passage.duty == Duty::cnp || passage.duty == Duty::unreliable ||
      passage.stream == no_stream) {
    const bool is_data = passage.duty == Duty::request || passage.duty == Duty::read_response;
    if (unmatched) report_(unmatched_of(passage), is_data ? Fate::unheeded : Fate::untold);
    return;
  }
  Exchange& exchange = grown_to(by_stream_, passage.stream);
  const std::int64_t position = exchange.unwrap(passage.sequence, 24);
  if (passage.duty == Duty::request) {
    add_request(exchange, position, passage, unmatched);
  } else {
    add_response(exchange, position, passage, unmatched);
  }
}

void FateWatcher::add_request(Exchange& exchange, std::int64_t position, const Passage& passage,
                              bool unmatched) {
  // The engine may know only in hindsight that a resumed READ is a resend.
  const bool again = passage.resent || position <= exchange.highest_request;
  const bool rewinds = again && (position <= exchange.last_request || !exchange.resending);
  exchange.highest_request = std::max(exchange.highest_request, position);
  exchange.last_request = position;
  exchange.resending = again;
  if (again) {
    settle(exchange.requests, position, position,
           [&](std::int64_t, const Open&) { return rewinds ? Fate::lost : Fate::untold; });
  }
  if (rewinds) {
    exchange.rewinds_since_nak = std::min(exchange.rewinds_since_nak + 1, 2);
    // The requester asks again for what these answered.
    const auto fate = [&](std::int64_t at, const Open& response) {
      return response.packet.duty != Duty::read_response || at == position ? Fate::lost
                                                                           : Fate::untold;
    };
    settle(exchange.acknowledgements, position, INT64_MAX, fate);
    settle(exchange.read_responses, position, INT64_MAX, fate);
  }
  if (!unmatched) return;
  open(exchange.requests, position,
       {unmatched_of(passage), passage.resent && exchange.rewinds_since_nak != 1, passage.resent});
}

void FateWatcher::add_response(Exchange& exchange, std::int64_t position, const Passage& passage,
                               bool unmatched) {
  const bool refuses = passage.duty == Duty::sequence_nak;
  const bool is_nak = refuses || passage.duty == Duty::other_nak;
  if (is_nak) exchange.rewinds_since_nak = 0;
  // With its syndrome cut off, it may be a NAK of its own PSN.
  const bool may_refuse = passage.headers_cut && passage.duty == Duty::acknowledgement;
  settle(exchange.requests, INT64_MIN, position - (may_refuse ? 1 : 0),
         [&](std::int64_t at, const Open& request) {
           if (refuses && at == position) return Fate::lost;
           return request.has_rival ? Fate::untold : Fate::arrived;
         });
  const Open response{unmatched_of(passage), false, exchange.resending};
  if (!unmatched) {
    // This one makes up for earlier ACKs, so their loss leaves no trace.
    settle(exchange.acknowledgements, INT64_MIN, position,
           [](std::int64_t, const Open&) { return Fate::untold; });
  } else if (is_nak) {
    // A resend follows whether or not it arrives.
    report_(response.packet, Fate::untold);
  } else {
    open(passage.duty == Duty::read_response ? exchange.read_responses : exchange.acknowledgements,
         position, response);
  }
}

/// A segment stands at the position of its last byte.
void FateWatcher::add_iwarp(const Passage& passage, bool unmatched, std::uint32_t opposite_flow) {
  Exchange& opposite = grown_to(by_tcp_flow_, opposite_flow);
  settle(opposite.requests, INT64_MIN, opposite.unwrap(passage.acknowledged, 32) - 1,
         [](std::int64_t, const Open& segment) {
           return segment.has_rival ? Fate::untold : Fate::arrived;
         });
  if (passage.payload_length == 0) {
    if (unmatched) report_(unmatched_of(passage), Fate::untold);
    return;
  }
  Exchange& own = grown_to(by_tcp_flow_, passage.flow);
  const std::int64_t first = own.unwrap(passage.sequence, 32);
  const std::int64_t last = first + passage.payload_length - 1;
  const bool resent = first <= own.highest_request;
  own.highest_request = std::max(own.highest_request, last);
  settle(own.requests, first, last, [](std::int64_t, const Open&) { return Fate::lost; });
  if (unmatched) open(own.requests, last, {unmatched_of(passage), false, resent});
}

void FateWatcher::open(OpenSet& set, std::int64_t position, const Open& packet) {
  // Only flows whose answers this point never sees come near this.
  constexpr std::size_t most_open = 262'144;
  set.emplace(position, packet);
  if (++open_count_ <= most_open) return;
  give_up_on(set.begin()->second);
  set.erase(set.begin());
  --open_count_;
}

void FateWatcher::give_up_on(const Open& packet) {
  report_(packet.packet, packet.in_retry ? Fate::untold : Fate::unheeded);
}

void FateWatcher::finish() {
  for (const auto* exchanges : {&by_stream_, &by_tcp_flow_}) {
    for (const Exchange& exchange : *exchanges) {
      for (const auto* set :
           {&exchange.requests, &exchange.acknowledgements, &exchange.read_responses}) {
        for (const auto& entry : *set) give_up_on(entry.second);
      }
    }
  }
  by_stream_ = {};
  by_tcp_flow_ = {};
}

}  // namespace rdmascope
