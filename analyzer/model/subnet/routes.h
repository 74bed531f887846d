// Following LIDs through the forwarding tables.
#pragma once

#include <vector>

#include "model/subnet/subnet_model.h"

namespace rdmascope {

/// What lies behind a port.
struct Exit {
  enum class To : std::uint8_t { unknown, nothing, next_switch, end_port };
  To to = To::unknown;
  LidRange lids;
  NodeId node = no_node;
  FrameNumber down_since = 0;
};

Exit exit_at(const Topology& topology, PortRef ref);
/// For an exit that does not lead to another switch.
RouteEnd end_at(const Exit& exit, Lid lid);

struct Route {
  /// The port by which the packet leaves each node in turn.
  std::vector<PortRef> exits;
  RouteEnd end = RouteEnd::unknown;
  /// Where it got to.
  NodeId last = no_node;
};

Route trace_route(const Topology& topology, PortRef source, Lid destination);

}  // namespace rdmascope
