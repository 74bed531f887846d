#include "model/subnet/topology.h"

#include <fmt/format.h>

namespace rdmascope {

Lid Node::lid() const {
  for (const auto& [number, port] : ports) {
    if (port.lids.base != 0 || is_switch()) return port.lids.base;
  }
  return 0;
}

const Port& Topology::port(PortRef ref) const {
  static const Port unknown;
  if (!ref) return unknown;
  const Port* found = node(ref.node).ports.find(ref.number);
  return found != nullptr ? *found : unknown;
}

std::span<const PortRef> Topology::holders_of(Lid lid) const {
  const auto found = by_lid.find(lid);
  if (found == by_lid.end()) return {};
  return {found->second.data(), found->second.size()};
}

PortRef Topology::holder_of(Lid lid) const {
  const std::span<const PortRef> holders = holders_of(lid);
  for (const PortRef holder : holders) {
    if (!port(holder).cut_off) return holder;
  }
  return holders.empty() ? PortRef{} : holders.back();
}

std::string Topology::name(NodeId id) const {
  const Node& named = node(id);
  if (!named.description.empty()) return named.description;
  if (named.guid != 0) return guid_text(named.guid);
  if (current(id) == current(local_node)) return "the capturing node";
  const std::string_view kind = named.is_switch() ? "switch" : "node";
  if (named.lid() != 0) return fmt::format("the {} at {}", kind, lid_text(named.lid()));
  return fmt::format("the {} at directed route {}", kind, named.route);
}

std::string Topology::label(NodeId id) const {
  const Node& named = node(id);
  const bool named_by_lid =
      named.description.empty() && named.guid == 0 && current(id) != current(local_node);
  if (named.lid() == 0 || named_by_lid) return name(id);
  return fmt::format("{} ({})", name(id), lid_text(named.lid()));
}

std::string Topology::label(PortRef ref) const {
  if (ref.number == 0) return label(ref.node);
  const Lid own = port(ref).lids.base;
  if (own == 0 || own == node(ref.node).lid())
    return fmt::format("{} port {}", label(ref.node), ref.number);
  return fmt::format("{} ({}) port {}", name(ref.node), lid_text(own), ref.number);
}

std::string Topology::label_of_lid(Lid lid) const {
  const PortRef holder = holder_of(lid);
  if (!holder || (node(holder.node).guid == 0 && node(holder.node).description.empty()))
    return lid_text(lid);
  return fmt::format("{} ({})", name(holder.node), lid_text(lid));
}

std::string guid_text(std::uint64_t guid) { return fmt::format("{:#018x}", guid); }

std::string lid_text(Lid lid) {
  return lid < first_multicast_lid ? fmt::format("LID {}", lid) : fmt::format("LID {:#06x}", lid);
}

}  // namespace rdmascope
