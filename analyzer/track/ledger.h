#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "model/frame_log.h"
#include "model/limits.h"
#include "model/stream.h"
#include "model/totals.h"

namespace rdmascope {

/// What all trackers write to.
struct Ledger {
  Totals totals;
  Streams streams;
  std::vector<LimitReached> limits;
  /// Null unless a verdict is wanted on each frame.
  FrameLog* log = nullptr;

  /// `limit` is a constant that outlives the ledger.
  void reached(const Limit& limit, Moment moment) {
    auto found = std::find_if(limits.begin(), limits.end(),
                              [&](const LimitReached& entry) { return entry.limit == &limit; });
    if (found == limits.end()) found = limits.insert(found, {&limit, moment});
    ++found->times;
  }

  /// A stream that starts with `packet`, or null at the limit.
  Stream* add_stream(const Packet& packet, Transport transport) {
    if (streams.size() >= stream_limit.value) {
      reached(stream_limit, packet.moment());
      return nullptr;
    }
    Stream& stream = streams.emplace_back();
    stream.id = streams.size() - 1;
    stream.transport = transport;
    stream.carrier = packet.carrier;
    stream.src = packet.src;
    stream.dst = packet.dst;
    stream.dst_qp = packet.dest_qp;
    stream.vni = packet.vni;
    stream.interface = packet.interface;
    stream.vlan = packet.vlan;
    stream.src_port = packet.src_port;
    stream.traffic_class = packet.traffic_class;
    stream.ttl = packet.ttl;
    stream.pkey = packet.pkey;
    stream.span.include(packet.moment());
    return &stream;
  }
};

}  // namespace rdmascope
