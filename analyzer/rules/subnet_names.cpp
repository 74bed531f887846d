#include "rules/subnet_names.h"

#include <fmt/format.h>

namespace rdmascope {

std::string node_name(const Topology& topology, NodeId id) {
  const Node& named = topology.node(id);
  if (!named.description.empty()) return named.description;
  if (named.guid != 0) return guid_text(named.guid);
  if (topology.current(id) == topology.current(local_node)) return "the capturing node";
  const std::string_view kind = named.is_switch() ? "switch" : "node";
  if (named.lid() != 0) return fmt::format("the {} at {}", kind, lid_text(named.lid()));
  return fmt::format("the {} at directed route {}", kind, named.route);
}

std::string label_of(const Topology& topology, NodeId id) {
  const Node& named = topology.node(id);
  const bool named_by_lid = named.description.empty() && named.guid == 0 &&
                            topology.current(id) != topology.current(local_node);
  if (named.lid() == 0 || named_by_lid) return node_name(topology, id);
  return fmt::format("{} ({})", node_name(topology, id), lid_text(named.lid()));
}

std::string label_of(const Topology& topology, PortRef ref) {
  if (ref.number == 0) return label_of(topology, ref.node);
  const Lid own = topology.port(ref).lids.base;
  if (own == 0 || own == topology.node(ref.node).lid())
    return fmt::format("{} port {}", label_of(topology, ref.node), ref.number);
  return fmt::format("{} ({}) port {}", node_name(topology, ref.node), lid_text(own), ref.number);
}

std::string label_of_lid(const Topology& topology, Lid lid) {
  const PortRef holder = topology.holder_of(lid);
  if (!holder ||
      (topology.node(holder.node).guid == 0 && topology.node(holder.node).description.empty()))
    return lid_text(lid);
  return fmt::format("{} ({})", node_name(topology, holder.node), lid_text(lid));
}

std::string guid_text(std::uint64_t guid) { return fmt::format("{:#018x}", guid); }

std::string lid_text(Lid lid) {
  return lid < first_multicast_lid ? fmt::format("LID {}", lid) : fmt::format("LID {:#06x}", lid);
}

std::string manager_label(const SubnetModel& model, ManagerId id) {
  const Manager& manager = model.managers[id];
  const bool is_nameless_local = manager.local && model.topology.node(local_node).guid == 0;
  if (manager.lid != 0 && is_nameless_local)
    return "the capturing node (" + lid_text(manager.lid) + ")";
  if (manager.lid != 0) return label_of_lid(model.topology, manager.lid);
  if (manager.guid != 0) return "port " + guid_text(manager.guid);
  return manager.local ? "the capturing node" : "an unknown port";
}

}  // namespace rdmascope
