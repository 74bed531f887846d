#include "options/node_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "options/arguments.h"
#include "rules/subnet_names.h"

namespace rdmascope {

PortRef port_named(const Topology& topology, const std::string& word, const std::string& option) {
  std::vector<NodeId> exact;
  std::vector<NodeId> by_first_word;
  std::vector<std::string_view> descriptions;
  const bool is_number =
      word.starts_with("0x") ||
      (!word.empty() && word.find_first_not_of("0123456789") == std::string::npos);
  if (is_number || word.starts_with("lid:")) {
    const std::uint64_t number =
        whole_number(option, is_number ? word : word.substr(4), 1, UINT64_MAX);
    if (const PortRef holder = number <= permissive_lid ? topology.holder_of(number) : PortRef{})
      return holder;
    if (!topology.by_guid.contains(number))
      throw InputError{
          fmt::format("--{}: the capture shows no node with LID or GUID {}", option, word)};
    exact.push_back(topology.by_guid.at(number));
  }
  for (NodeId id = 0; id < topology.nodes.size() && !is_number; ++id) {
    const std::string& description = topology.nodes[id].description;
    if (description.empty()) continue;
    descriptions.push_back(description);
    if (description == word) exact.push_back(id);
    if (description.starts_with(word + ' ')) by_first_word.push_back(id);
  }
  const std::vector<NodeId>& found = exact.empty() ? by_first_word : exact;
  if (found.empty()) {
    throw InputError{fmt::format(
        "--{}: the capture shows no node called '{}'{}", option, printable(word),
        descriptions.empty() ? ""
                             : fmt::format("; the nearest is '{}'", nearest(word, descriptions)))};
  }
  if (found.size() > 1) {
    std::vector<std::string> labels(found.size());
    std::transform(found.begin(), found.end(), labels.begin(),
                   [&](NodeId id) { return label_of(topology, id); });
    throw InputError{
        fmt::format("--{}: '{}' could be {}; give a LID", option, printable(word), listed(labels))};
  }
  for (const auto& [number, port] : topology.node(found[0]).ports) {
    if (port.lids.base != 0) return {found[0], number};
  }
  return {found[0], 0};
}

Lid lid_named(const Topology& topology, const std::string& word) {
  const std::string digits = word.starts_with("lid:") ? word.substr(4) : word;
  const bool is_lid =
      digits.starts_with("0x")
          ? digits.size() <= 6
          : !digits.empty() && digits.find_first_not_of("0123456789") == std::string::npos;
  if (is_lid) return whole_number("route", digits, 1, first_multicast_lid - 1);
  const PortRef port = port_named(topology, word, "route");
  const Lid lid = topology.port(port).lids.base;
  if (!is_unicast(lid))
    throw InputError{fmt::format("--route: the capture shows no unicast LID for {}",
                                 node_name(topology, port.node))};
  return lid;
}

}  // namespace rdmascope
