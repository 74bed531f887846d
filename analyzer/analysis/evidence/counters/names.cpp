#include "analysis/evidence/counters/names.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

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

std::string_view metric_label(std::string_view labels, std::string_view name) {
  for (const std::string_view label : words_of(labels, ", ")) {
    if (before(label, "=") == name) return before(after(label, "\""), "\"");
  }
  return {};
}

std::string name_behind_metric(std::string_view metric, std::string_view labels) {
  constexpr std::pair<std::string_view, std::string_view> from_ethtool[] = {
      {"rdma_roce_pfc_pause_frames", "{direction}_prio{priority}_pause"},
      {"rdma_roce_pfc_pause_duration", "{direction}_prio{priority}_pause_duration"},
      {"rdma_roce_pfc_pause_transitions", "{direction}_prio{priority}_pause_transition"},
      {"rdma_netdev_global_pause_frames", "{direction}_global_pause"},
      {"rdma_netdev_pause_storm_events", "tx_pause_storm_{severity}_events"},
      {"rdma_netdev_prio_discards", "rx_prio{priority}_discards"},
      {"rdma_netdev_prio_buf_discard", "rx_prio{priority}_buf_discard"},
      {"rdma_netdev_prio_cong_discard", "rx_prio{priority}_cong_discard"},
      {"rdma_netdev_rx_discards_phy", "rx_discards_phy"},
      {"rdma_phy_rx_crc_errors", "rx_crc_errors_phy"},
      {"rdma_phy_link_down_events", "link_down_events_phy"}};
  // node_exporter spells out ethtool's "rx" and "tx".
  constexpr std::pair<std::string_view, std::string_view> prefixes[] = {
      {"node_infiniband_", ""},
      {"node_ethtool_received_", "rx_"},
      {"node_ethtool_transmitted_", "tx_"},
      {"node_ethtool_", ""},
      {"rdma_", ""}};
  if (metric.ends_with("_total")) metric.remove_suffix(6);
  for (const auto& [exported, pattern] : from_ethtool) {
    if (metric != exported) continue;
    return fmt::format(fmt::runtime(pattern),
                       fmt::arg("direction", metric_label(labels, "direction")),
                       fmt::arg("priority", metric_label(labels, "priority")),
                       fmt::arg("severity", metric_label(labels, "severity")));
  }
  for (const auto& [prefix, replacement] : prefixes) {
    if (metric.starts_with(prefix))
      return std::string{replacement}.append(metric.substr(prefix.size()));
  }
  return {};
}

}  // namespace rdmascope::evidence
