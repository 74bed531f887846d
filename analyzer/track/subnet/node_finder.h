#pragma once

#include <optional>

#include "model/subnet/subnet_model.h"
#include "track/subnet/has_room.h"
#include "track/subnet/lid_registry.h"

namespace rdmascope {

/// Works out which node an SMP came from, and so builds the graph. A node that has not given its
/// GUID gets a stand-in, which is folded into the real one when a GUID, a cable or a LID shows
/// them to be the same. That is how a capture can start in the middle of a sweep.
class NodeFinder {
 public:
  NodeFinder(SubnetModel& model, LidRegistry& lids, TrackerOutput& output)
      : topology_{model.topology}, lids_{lids}, output_{output} {}

  struct Arrival {
    NodeId node = no_node;
    /// The last exit of a directed route.
    PortRef through;
  };

  /// The node that sent `response`, or none. `inbound` says that its request came from afar.
  Arrival responder(const Datagram& response, bool inbound);
  /// The node that `request` is bound for, if it is already known.
  NodeId addressee(const Datagram& request, bool inbound) const;
  /// Takes a NodeInfo, and returns the port that it speaks for. `arrival` may be empty.
  PortRef identify(Arrival arrival, const std::uint8_t* node_info, Moment moment);
  /// Folds stand-ins that hold the port's LID into it, or it into them. Returns the port.
  PortRef merge_namesakes(PortRef ref, Lid lid);
  void mark_as_switch(NodeId id);

 private:
  struct Way {
    /// Where the directed part starts, or the LID-routed packet ends; 0 for the local node.
    Lid start = 0;
    DirectedRoute route;
  };

  static std::optional<Way> way_of(const Datagram& datagram, bool inbound);
  NodeId add_node(Moment moment);
  NodeId node_at(Lid lid, Moment moment);
  void connect(PortRef from, PortRef to);
  void unplug(PortRef ref);
  bool could_be_same(NodeId a, NodeId b) const;
  void merge(NodeId a, NodeId b);
  void move_lids(NodeId from, PortRef to);

  Topology& topology_;
  LidRegistry& lids_;
  TrackerOutput& output_;
};

}  // namespace rdmascope
