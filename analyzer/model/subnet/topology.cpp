#include "model/subnet/topology.h"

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

}  // namespace rdmascope
