#include "model/stream.h"

#include <stdexcept>
#include <string>

namespace rdmascope {

void StreamCounts::add(const StreamCounts& later) {
  span.include(later.span);
  packets += later.packets;
  data_packets += later.data_packets;
  response_packets += later.response_packets;
  payload_bytes += later.payload_bytes;
  largest_message = std::max(largest_message, later.largest_message);
  most_bytes_in_flight = std::max(most_bytes_in_flight, later.most_bytes_in_flight);
  messages += later.messages;
  for (std::size_t verb = 0; verb < verb_count; ++verb)
    messages_by_verb[verb] += later.messages_by_verb[verb];
  retransmitted_packets += later.retransmitted_packets;
  naks += later.naks;
  for (const auto part : {&TimeSpent::sending, &TimeSpent::idle, &TimeSpent::nak_recovery,
                          &TimeSpent::timeout, &TimeSpent::rnr_wait, &TimeSpent::paused}) {
    add_time(time_spent.*part, later.time_spent.*part);
  }
}

const Stream* Streams::find(StreamId id) const {
  if (id < rows_.size() && rows_[id].id == id) return &rows_[id];
  const auto found = std::partition_point(rows_.begin(), rows_.end(),
                                          [&](const Stream& stream) { return stream.id < id; });
  return found != rows_.end() && found->id == id ? &*found : nullptr;
}

const Stream& Streams::operator[](StreamId id) const {
  if (const Stream* stream = find(id)) return *stream;
  throw std::out_of_range{"stream " + std::to_string(id) + " is not listed"};
}

}  // namespace rdmascope
