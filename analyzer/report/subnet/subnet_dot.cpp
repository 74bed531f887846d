#include "report/subnet/subnet_dot.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/subnet/inventory.h"
#include "rules/subnet_wording.h"

namespace rdmascope {
namespace {

/// Graphviz reads backslashes and HTML entities even inside a quoted label.
std::string dot_escaped(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (character == '"' || character == '\\') escaped += '\\';
    escaped += character;
    if (character == '&') escaped += "amp;";
  }
  return escaped;
}

/// Steps from the nearest host, so that spines are drawn above leaves.
std::vector<unsigned> tiers_of(const Topology& topology) {
  constexpr unsigned unreached = ~0U;
  std::vector<unsigned> tiers(topology.nodes.size(), unreached);
  std::vector<NodeId> queue;
  for (NodeId id = 0; id < topology.nodes.size(); ++id) {
    if (topology.nodes[id].is_switch()) continue;
    tiers[id] = 0;
    queue.push_back(id);
  }
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const auto& [number, port] : topology.nodes[queue[next]].ports) {
      const NodeId peer = topology.current(port.peer).node;
      if (peer == no_node || tiers[peer] != unreached) continue;
      tiers[peer] = tiers[queue[next]] + 1;
      queue.push_back(peer);
    }
  }
  return tiers;
}

}  // namespace

void write_subnet_dot(const Topology& topology, std::span<const PortRef> route, std::ostream& out) {
  constexpr const char* failed = R"(, color="#c62828", fontcolor="#c62828", style=dashed)";
  const Inventory inventory{topology};
  out << "graph subnet {\n  graph [ranksep=0.7];\n  node [fontname=\"sans-serif\", "
         "fontsize=11];\n"
         "  edge [fontname=\"sans-serif\", fontsize=9, color=\"#808080\"];\n";
  for (const auto* ids : {&inventory.nodes, &inventory.lost}) {
    for (const NodeId id : *ids) {
      const Node& node = topology.node(id);
      const std::vector<Lid> lids = lids_of(node);
      out << fmt::format("  n{} [label=\"{}\\n{}\", shape={}{}];\n", id,
                         dot_escaped(node_name(topology, id)),
                         lids.empty() ? "no LID" : lids_text(lids),
                         node.is_switch() ? "box" : "ellipse", node.lost ? failed : "");
    }
  }
  const std::vector<unsigned> tiers = tiers_of(topology);
  for (const auto* links : {&inventory.links, &inventory.down_links}) {
    for (auto [upper, lower] : *links) {
      if (tiers[upper.node] < tiers[lower.node]) std::swap(upper, lower);
      const bool on_route = std::count(route.begin(), route.end(), upper) +
                                std::count(route.begin(), route.end(), lower) !=
                            0;
      out << fmt::format("  n{} -- n{} [label=\" {}:{}\"{}{}];\n", upper.node, lower.node,
                         upper.number, lower.number,
                         on_route ? R"(, color="#1565c0", penwidth=3)" : "",
                         links == &inventory.down_links ? failed : "");
    }
  }
  out << "}\n";
}

}  // namespace rdmascope
