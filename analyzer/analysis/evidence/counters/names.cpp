#include "analysis/evidence/counters/names.h"

#include <absl/strings/str_replace.h>

#include <map>
#include <utility>

#include "analysis/evidence/text/scan.h"
#include "model/fabric/fabric_options.h"

namespace rdmascope::evidence {
namespace {

std::map<std::string, KnownCounter> index_counter_names() {
  std::map<std::string, KnownCounter> index;
  const auto add = [&](std::string_view name, CounterId id) {
    if (name.empty()) return;
    if (!contains(name, "{}")) index.emplace(folded(name), KnownCounter{id, {}});
    for (std::uint8_t priority = 0; priority < priority_count && contains(name, "{}"); ++priority) {
      index.emplace(
          folded(absl::StrReplaceAll(std::string{name}, {{"{}", std::to_string(priority)}})),
          KnownCounter{id, priority});
    }
  };
  for (const CounterKind& kind : counter_kinds()) {
    for (const std::string_view name : kind.names) add(name, kind.id);
    for (const std::string_view name : kind.other_names) add(name, kind.id);
  }
  return index;
}

}  // namespace

std::optional<KnownCounter> counter_named(std::string_view name) {
  static const std::map<std::string, KnownCounter> index = index_counter_names();
  const auto found = index.find(folded(name));
  return found == index.end() ? std::nullopt : std::optional{found->second};
}

std::string name_behind_metric(std::string_view metric) {
  // node_exporter spells out ethtool's "rx" and "tx".
  constexpr std::pair<std::string_view, std::string_view> prefixes[] = {
      {"node_infiniband_", ""},
      {"node_ethtool_received_", "rx_"},
      {"node_ethtool_transmitted_", "tx_"},
      {"node_ethtool_", ""},
      {"rdma_", ""}};
  if (metric.ends_with("_total")) metric.remove_suffix(6);
  for (const auto& [prefix, replacement] : prefixes) {
    if (metric.starts_with(prefix))
      return std::string{replacement}.append(metric.substr(prefix.size()));
  }
  return {};
}

}  // namespace rdmascope::evidence
