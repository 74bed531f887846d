// The hosts' counters, side by side.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "report/evidence/evidence_sections.h"
#include "rules/evidence/counter_signs.h"

namespace rdmascope::evidence {
namespace {

struct SideColumn {
  CounterId id;
  std::string_view title;
};

/// Each event stands beside the one that it should cause at the other end.
constexpr SideColumn side_columns[] = {
    {CounterId::out_of_sequence, "Gaps"},        {CounterId::sequence_naks_received, "NAKs in"},
    {CounterId::ack_timeouts, "Timeouts"},       {CounterId::duplicate_requests, "Duplicates"},
    {CounterId::no_receive_buffer, "No buffer"}, {CounterId::rnr_naks_received, "RNR in"},
    {CounterId::ce_received, "CE in"},           {CounterId::cnps_sent, "CNPs sent"},
    {CounterId::cnps_handled, "CNPs handled"},   {CounterId::pauses_sent, "PFC out"},
    {CounterId::pauses_received, "PFC in"}};

struct Balance {
  CounterId cause;
  CounterId effect;
  std::string_view cause_words;
  std::string_view effect_words;
  /// Why the effect may be the smaller, besides hosts that were not given.
  std::string_view shortfall;
};

constexpr Balance balances[] = {
    {CounterId::cnps_sent, CounterId::cnps_handled, "CNPs sent", "CNPs handled",
     "some were lost or ignored"},
    {CounterId::out_of_sequence, CounterId::sequence_naks_received, "Gaps", "NAKs received",
     "some NAKs were not sent, lost or not counted"},
    {CounterId::no_receive_buffer, CounterId::rnr_naks_received, "No buffer", "RNR NAKs received",
     "some were lost, or the traffic is not RC"}};

Table side_by_side_table(std::span<const HostCounters> hosts, const HostNames& names) {
  Table table{"Counters by host", {"Host"}};
  for (const SideColumn& column : side_columns) table.columns.emplace_back(column.title);
  std::vector<std::vector<std::string>> quiet;
  for (const HostCounters& host : hosts) {
    std::vector<std::string> row{host.label(names)};
    bool rose = false;
    for (const SideColumn& column : side_columns) {
      const std::optional<Rise> rise = host.total(column.id);
      row.push_back(rise ? grouped(rise->count) + (rise->at_least ? "+" : "") : "");
      rose |= rise && rise->count != 0;
    }
    (rose ? table.rows : quiet).push_back(std::move(row));
  }
  table.rows.insert(table.rows.end(), quiet.begin(), quiet.end());
  drop_empty_columns(table);
  if (table.columns.size() <= 1) table.rows.clear();
  return table;
}

/// Absent unless every host that has RDMA counters has an exact increase of this one.
std::optional<std::uint64_t> sum_over_hosts(std::span<const HostCounters> hosts, CounterId id,
                                            CounterId sibling) {
  std::uint64_t sum = 0;
  std::size_t counted_hosts = 0;
  for (const HostCounters& host : hosts) {
    const std::optional<Rise> rise = host.total(id);
    if (!rise && !host.total(sibling)) continue;
    if (!rise || rise->at_least) return std::nullopt;
    sum += std::min(rise->count, UINT64_MAX - sum);
    ++counted_hosts;
  }
  return counted_hosts < 2 ? std::nullopt : std::optional{sum};
}

Table balance_table(std::span<const HostCounters> hosts) {
  Table table{"One end against the other", {"Event", "Count", "Should cause", "Count", "Reading"}};
  for (const Balance& balance : balances) {
    const auto causes = sum_over_hosts(hosts, balance.cause, balance.effect);
    const auto effects = sum_over_hosts(hosts, balance.effect, balance.cause);
    if (!causes || !effects || (*causes == 0 && *effects == 0)) continue;
    // The hosts are not read at the same instant.
    const std::uint64_t margin = std::max(*causes, *effects) / 50;
    const std::uint64_t difference = std::max(*causes, *effects) - std::min(*causes, *effects);
    table.rows.push_back({std::string{balance.cause_words}, grouped(*causes),
                          std::string{balance.effect_words}, grouped(*effects),
                          difference <= margin ? "they match"
                          : *effects > *causes
                              ? "a host that was not given sent some"
                              : fmt::format("{}, or a host is missing", balance.shortfall)});
  }
  return table;
}

Table settings_table(std::span<const HostCounters> hosts, const HostNames& names) {
  Table table{"PFC settings", {"Host", "Interface", "PFC on"}};
  for (const HostCounters& host : hosts) {
    for (const auto& [device, settings] : host.devices) {
      if (!settings.pfc) continue;
      table.rows.push_back(
          {host.label(names), is_unnamed(device) ? "" : device,
           settings.pfc->empty() ? "none" : fmt::format("{}", fmt::join(*settings.pfc, ", "))});
    }
  }
  return table;
}

Json host_counters_json(const HostCounters& host, const HostNames& names) {
  Json counters = Json::array();
  for (const Rise& rise : host.rises) {
    counters.push_back({{"id", kind_of(rise.id).key},
                        {"name", rise.name},
                        {"device", is_unnamed(rise.devices[0]) ? Json{} : Json(rise.devices[0])},
                        {"priority", json_or_null(rise.priority)},
                        {"increase", rise.count},
                        {"at_least", rise.at_least}});
  }
  std::vector<std::string> addresses;
  for (const Address& address : host.addresses_among(names)) addresses.push_back(address.text());
  return {{"host", host.host},
          {"addresses", addresses},
          {"from", host.interval ? Json(utc_time(host.interval->first)) : Json{}},
          {"until", host.interval ? Json(utc_time(host.interval->second)) : Json{}},
          {"notes", host.notes},
          {"counters", std::move(counters)}};
}

}  // namespace

void add_host_counters(std::span<const HostCounters> hosts, bool essential, CaptureReport& report) {
  constexpr std::size_t most_hosts_with_notes = 8;
  Table risen{"Counters that rose", {"Host", "Device", "Counter", "Increase"}};
  Json list = Json::array();
  std::size_t noted = 0;
  for (const HostCounters& host : hosts) {
    const std::string label = host.label(report.names);
    list.push_back(host_counters_json(host, report.names));
    for (const Rise& rise : host.rises) {
      if (rise.count == 0) continue;
      risen.rows.push_back({label, is_unnamed(rise.devices[0]) ? "" : rise.devices[0], rise.name,
                            amount_text(rise)});
    }
    if (!host.notes.empty() && ++noted <= most_hosts_with_notes)
      report.overview.push_back(
          fmt::format("Counters of {}: {}", label, fmt::join(host.notes, " ")));
  }
  if (noted > most_hosts_with_notes) {
    report.overview.push_back(fmt::format("The JSON report has such notes on {}.",
                                          counted(noted - most_hosts_with_notes, "more host")));
  }
  report.details["host_counters"] = std::move(list);
  drop_empty_columns(risen);
  Table tables[] = {side_by_side_table(hosts, report.names), balance_table(hosts), std::move(risen),
                    settings_table(hosts, report.names)};
  tables[0].essential = tables[1].essential = essential;
  for (Table& table : tables) {
    if (!table.rows.empty()) report.tables.push_back(std::move(table));
  }
}

}  // namespace rdmascope::evidence
