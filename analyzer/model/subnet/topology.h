// Nodes, ports and links, as far as the capture has shown them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>

#include "model/subnet/forwarding_table.h"
#include "model/subnet/numbered.h"

namespace rdmascope {

using NodeId = std::uint32_t;
inline constexpr NodeId no_node = ~NodeId{0};
/// The node whose link was captured: directed routes start here.
inline constexpr NodeId local_node = 0;

/// The values of these two are the wire's.
enum class NodeType : std::uint8_t { unknown, adapter, switch_node, router };
enum class PortState : std::uint8_t { unknown, down, init, armed, active };

struct PortRef {
  NodeId node = no_node;
  /// Port 0 holds a switch's LID, and also stands for a port whose number is unknown.
  std::uint8_t number = 0;

  explicit operator bool() const { return node != no_node; }
  friend auto operator<=>(const PortRef&, const PortRef&) = default;
};

struct Port {
  /// Kept while the link is down.
  PortRef peer;
  /// Its base is 0 when the port has none, or none is known.
  LidRange lids;
  /// A Set of other LIDs has had no answer.
  bool lids_in_doubt = false;
  Lid sm_lid = 0;
  /// As the port itself last reported it.
  PortState state = PortState::unknown;
  std::uint8_t width = 0;
  std::uint8_t speed = 0;
  std::uint8_t extended_speed = 0;
  std::uint8_t extended_speed2 = 0;
  /// The frame in which either end first reported the link down; 0 if it is not known to be.
  FrameNumber down_since = 0;
  /// Out of reach, because of links that went down.
  bool cut_off = false;
  std::optional<std::uint64_t> sl_to_vl;

  bool is_down() const { return down_since != 0; }
};

struct Node {
  /// 0 until a NodeInfo shows it. Two nodes without one may be the same node.
  std::uint64_t guid = 0;
  NodeType type = NodeType::unknown;
  std::uint8_t port_count = 0;
  /// Safe to print.
  std::string description;
  /// The directed route on which it was first met, until it has a GUID.
  std::string route;
  Numbered<Port> ports;
  ForwardingTable table;
  FrameNumber last_heard = 0;
  /// Every way to it is cut off.
  bool lost = false;
  /// Set once it has turned out to be another node.
  NodeId same_as = no_node;

  bool is_switch() const { return type == NodeType::switch_node; }
  /// A switch's LID, or that of an adapter's first port that has one; else 0.
  Lid lid() const;
};

struct Topology {
  /// By NodeId. A deque, so that references last.
  std::deque<Node> nodes = std::deque<Node>(1);
  absl::flat_hash_map<std::uint64_t, NodeId> by_guid;
  absl::flat_hash_map<Lid, absl::InlinedVector<PortRef, 1>> by_lid;

  /// Ids that were noted earlier stay good: these follow Node::same_as.
  NodeId current(NodeId id) const {
    while (nodes[id].same_as != no_node) id = nodes[id].same_as;
    return id;
  }
  PortRef current(PortRef ref) const { return ref ? PortRef{current(ref.node), ref.number} : ref; }
  const Node& node(NodeId id) const { return nodes[current(id)]; }
  Node& node(NodeId id) { return nodes[current(id)]; }
  /// A port that the capture never showed has all its values unknown.
  const Port& port(PortRef ref) const;
  PortRef peer_of(PortRef ref) const { return current(port(ref).peer); }

  std::span<const PortRef> holders_of(Lid lid) const;
  /// The port that holds `lid`, preferring one that is within reach; or none.
  PortRef holder_of(Lid lid) const;
};

}  // namespace rdmascope
