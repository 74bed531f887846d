// A stream's members under their public names, for JSON and CSV alike.
#pragma once

#include <string_view>

#include "model/stream.h"

namespace rdmascope {

inline constexpr std::string_view carrier_keys[] = {"tcp", "infiniband", "roce-v1", "roce-v2"};

/// A duration that reports give in seconds.
template <typename Time>
struct InSeconds {
  Time& time;
};
template <typename Time>
InSeconds(Time&) -> InSeconds<Time>;

/// Calls `visit(key, member)` for each column. `AnyStream` is const for writers. What is computed
/// from other members comes as an rvalue.
template <typename AnyStream, typename Visit>
void visit_stream_columns(AnyStream& stream, Visit&& visit) {
  visit("id", stream.id);
  visit("transport", stream.transport);
  visit("src", stream.src);
  visit("dst", stream.dst);
  visit("dst_qp", stream.dst_qp);
  visit("src_qp", stream.src_qp);
  visit("pairing", stream.pairing);
  visit("packets", stream.packets);
  visit("messages", stream.messages);
  visit("payload_bytes", stream.payload_bytes);
  visit("retransmitted_packets", stream.retransmitted_packets);
  visit("response_packets", stream.response_packets);
  visit("naks", stream.naks);
  visit("goodput_bps", static_cast<double>(stream.goodput()));
  visit("ambiguous", stream.ambiguous);
  visit("carrier", stream.carrier);
  visit("interface", stream.interface);
  visit("vlan", stream.vlan);
  visit("vni", stream.vni);
  visit("src_port", stream.src_port);
  visit("src_port_varies", stream.src_port_varies);
  visit("traffic_class", stream.traffic_class);
  visit("ttl", stream.ttl);
  visit("pkey", stream.pkey);
  visit("path_mtu_bytes", stream.path_mtu);
  visit("first_frame", stream.span.first.frame);
  visit("last_frame", stream.span.last.frame);
  visit("first_time_s", InSeconds{stream.span.first.time});
  visit("last_time_s", InSeconds{stream.span.last.time});
  visit("send_messages", stream.messages_by_verb[static_cast<int>(Verb::send)]);
  visit("write_messages", stream.messages_by_verb[static_cast<int>(Verb::write)]);
  visit("read_messages", stream.messages_by_verb[static_cast<int>(Verb::read)]);
  visit("atomic_messages", stream.messages_by_verb[static_cast<int>(Verb::atomic)]);
  visit("other_messages", stream.messages_by_verb[static_cast<int>(Verb::other)]);
  visit("largest_message_bytes", stream.largest_message);
  visit("max_in_flight_bytes", stream.most_bytes_in_flight);
  visit("ack_latency_samples", stream.ack_latency.samples);
  visit("ack_latency_min_s", InSeconds{stream.ack_latency.least});
  visit("ack_latency_median_s", InSeconds{stream.ack_latency.median});
  visit("ack_latency_p99_s", InSeconds{stream.ack_latency.p99});
  visit("ack_latency_max_s", InSeconds{stream.ack_latency.most});
  visit("completion_mean_s", InSeconds{stream.mean_completion});
  visit("completion_max_s", InSeconds{stream.longest_completion});
  visit("sending_s", InSeconds{stream.time_spent.sending});
  visit("idle_s", InSeconds{stream.time_spent.idle});
  visit("nak_recovery_s", InSeconds{stream.time_spent.nak_recovery});
  visit("timeout_s", InSeconds{stream.time_spent.timeout});
  visit("rnr_wait_s", InSeconds{stream.time_spent.rnr_wait});
  visit("paused_s", InSeconds{stream.time_spent.paused});
  visit("undelivered_bytes", stream.undelivered_bytes);
}

}  // namespace rdmascope
