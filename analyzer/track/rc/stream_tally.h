#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <utility>

#include "model/stream.h"

namespace rdmascope {

/// What a stream has counted since its last report. It is a StreamCounts without what can be worked
/// out then, so that all that each packet adds to lies in the first cache line.
struct StreamTally {
  explicit StreamTally(Moment start) : last{start}, first{start} {}

  Moment last;
  std::uint64_t packets = 0;
  std::uint64_t data_packets = 0;
  std::uint64_t response_packets = 0;
  std::uint64_t payload_bytes = 0;
  Nanos idle = 0;
  std::uint32_t largest_message = 0;
  std::uint32_t most_bytes_in_flight = 0;

  std::array<std::uint64_t, verb_count> messages_by_verb{};
  std::uint64_t retransmitted_packets = 0;
  std::uint64_t naks = 0;
  Moment first;

  /// Returns the counts so far, and starts again from the moment at which they end.
  StreamCounts take() {
    const StreamTally all = std::exchange(*this, StreamTally{last});
    return {.span = {all.first, all.last},
            .packets = all.packets,
            .data_packets = all.data_packets,
            .response_packets = all.response_packets,
            .payload_bytes = all.payload_bytes,
            .largest_message = all.largest_message,
            .most_bytes_in_flight = all.most_bytes_in_flight,
            .messages = std::reduce(all.messages_by_verb.begin(), all.messages_by_verb.end()),
            .messages_by_verb = all.messages_by_verb,
            .retransmitted_packets = all.retransmitted_packets,
            .naks = all.naks,
            .time_spent = {.idle = all.idle}};
  }
};

}  // namespace rdmascope
