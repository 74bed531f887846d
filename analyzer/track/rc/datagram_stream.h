#pragma once

#include <algorithm>

#include "track/shard_output.h"

namespace rdmascope {

/// The datagrams from one QP to another. Nothing numbers or answers them, so they are only counted.
class DatagramStream {
 public:
  DatagramStream(ShardOutput& output, const Packet& opener)
      : identity_{output.open_stream(StreamIdentity::of(opener, Transport::ud), opener.moment())},
        span_{opener.moment(), opener.moment()} {
    if (!opener.headers_cut) src_qp_ = opener.src_qp();
  }

  StreamId id() const { return identity_.id; }

  void add(const Packet& packet) {
    if (const Nanos pause = packet.time - span_.last.time; pause > millisecond)
      add_time(idle_, pause);
    span_.include(packet.moment());
    ++packets_;
    bytes_ += packet.payload_length;
    largest_ = std::max(largest_, packet.payload_length);
  }

  /// Emits what has happened since the last report.
  void report(ShardOutput& output) {
    StreamCounts counts{.span = span_,
                        .packets = packets_,
                        .data_packets = packets_,
                        .payload_bytes = bytes_,
                        .largest_message = largest_,
                        .messages = packets_,
                        .time_spent = {.idle = idle_}};
    counts.messages_by_verb[static_cast<int>(Verb::send)] = packets_;
    output.on_event(StreamProgress{
        identity_,
        {.src_qp = src_qp_, .pairing = src_qp_ ? Pairing::inferred : Pairing::unpaired},
        counts});
    span_.first = span_.last;
    packets_ = bytes_ = idle_ = largest_ = 0;
  }
  Moment last() const { return span_.last; }

 private:
  StreamIdentity identity_;
  std::optional<std::uint32_t> src_qp_;
  Span span_;
  std::uint64_t packets_ = 0;
  std::uint64_t bytes_ = 0;
  Nanos idle_ = 0;
  std::uint32_t largest_ = 0;
};

}  // namespace rdmascope
