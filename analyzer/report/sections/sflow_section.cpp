#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.h"
#include "report/sections/sections.h"
#include "rules/fabric/wording.h"
#include "rules/switch_reports.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_sflow_rows = 1000;

/// The entries of a map with the greatest weight, that first.
template <typename Map, typename Weigh>
auto heaviest_entries(const Map& map, Weigh weigh) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater{},
                           [&](const auto* entry) { return weigh(entry->second); });
  entries.resize(std::min(entries.size(), most_sflow_rows));
  return entries;
}

double estimated_rate(const Estimate& estimate) {
  return OneWayTraffic{.bytes = estimate.bytes, .span = estimate.span}.rate();
}

/// A count of random samples lies within this share of its mean 19 times in 20.
double sampling_error(const Estimate& estimate) {
  return 1.96 / std::sqrt(static_cast<double>(estimate.samples));
}

void add_estimate(const Estimate& estimate, std::string label, Json keys, Table& table,
                  Json& list) {
  const double rate = estimated_rate(estimate);
  const auto share = [&](std::uint64_t count) {
    return count == 0 ? "-" : percent(count, estimate.packets);
  };
  table.rows.push_back({std::move(label), grouped(estimate.samples),
                        "~" + human_bytes(estimate.bytes), rate > 0 ? "~" + human_rate(rate) : "-",
                        fmt::format("±{:.0f}%", std::ceil(100 * sampling_error(estimate))),
                        share(estimate.marked), share(estimate.cnps), share(estimate.naks)});
  const auto percent_of = [&](std::uint64_t count) {
    return 100 * static_cast<double>(count) / static_cast<double>(estimate.packets);
  };
  keys.update({{"samples", estimate.samples},
               {"packets", estimate.packets},
               {"bytes", estimate.bytes},
               {"bps", rate > 0 ? Json(std::round(rate)) : Json()},
               {"error_percent", 100 * sampling_error(estimate)},
               {"ce_percent", percent_of(estimate.marked)},
               {"cnp_percent", percent_of(estimate.cnps)},
               {"nak_percent", percent_of(estimate.naks)}});
  list.push_back(std::move(keys));
}

Table estimate_table(std::string title, std::string first_column) {
  return {.title = std::move(title),
          .columns = {std::move(first_column), "Samples", "Sent", "Rate", "Error", "CE", "CNPs",
                      "NAKs"},
          .essential = true};
}

void add_estimates(const SflowFacts& sflow, Json& json, CaptureReport& report) {
  if (sflow.pairs.empty()) return;
  const auto bytes_of = [](const Estimate& estimate) { return estimate.bytes; };
  Table pairs = estimate_table("Traffic, estimated from sFlow samples", "From → to");
  for (const auto* entry : heaviest_entries(sflow.pairs, bytes_of)) {
    const auto& [src, dst] = entry->first;
    add_estimate(entry->second,
                 fmt::format("{} → {}", report.names.label(src), report.names.label(dst)),
                 {{"src", src.text()}, {"dst", dst.text()}}, pairs, json["pairs"]);
    pairs.subjects.push_back({.hosts = {src, dst}});
  }
  Table classes = estimate_table("Classes, estimated from sFlow samples", "Marking");
  for (const auto* entry : heaviest_entries(sflow.classes, bytes_of)) {
    const ClassMarking& marking = entry->first;
    add_estimate(entry->second, marking_text(marking),
                 {{"dscp", marking.dscp ? Json(*marking.dscp) : Json()},
                  {"pcp", marking.pcp ? Json(*marking.pcp) : Json()}},
                 classes, json["classes"]);
  }
  report.tables.push_back(std::move(pairs));
  report.tables.push_back(std::move(classes));
}

void add_pfc_counters(const SflowFacts& sflow, Json& list, CaptureReport& report) {
  constexpr const char* keys[] = {"requests", "indications", "pause_us", "storms",
                                  "storms_restored"};
  const auto frames_of = [](const PortPauses& port) {
    return port.rise[sflow::pfc_requests].value_or(0) +
           port.rise[sflow::pfc_indications].value_or(0);
  };
  Table table{.title = "Rise of the switches' PFC counters",
              .columns = {"Switch", "Port", "Over", "Requests", "Indications", "Paused", "Storms"},
              .essential = true};
  for (const auto* entry : heaviest_entries(sflow.pauses, frames_of)) {
    const auto& [port, pauses] = *entry;
    Json row{{"switch", port.agent.text()},
             {"port", port.index},
             {"duration_s", to_seconds(pauses.span.duration())}};
    for (std::size_t i = 0; i < std::size(keys); ++i)
      row[keys[i]] = pauses.rise[i] ? Json(*pauses.rise[i]) : Json();
    list.push_back(std::move(row));
    const auto& rise = pauses.rise;
    if (std::ranges::none_of(rise, [](const auto& count) { return count > 0U; })) continue;
    const auto cell = [&](sflow::PfcCounter counter) {
      return rise[counter] ? grouped(*rise[counter]) : "?";
    };
    const std::uint64_t paused_us =
        std::min<std::uint64_t>(rise[sflow::pfc_pause_us].value_or(0), latest_time / microsecond);
    table.rows.push_back({report.names.label(port.agent), switch_port_text(port, sflow),
                          human_duration(pauses.span.duration()), cell(sflow::pfc_requests),
                          cell(sflow::pfc_indications),
                          rise[sflow::pfc_pause_us] ? human_duration(paused_us * microsecond) : "?",
                          cell(sflow::pfc_storms)});
  }
  if (!table.rows.empty()) report.tables.push_back(std::move(table));
}

void add_sflow_overview(const SflowFacts& sflow, CaptureReport& report) {
  std::vector<std::string> parts{counted(sflow.packet_samples, "packet sample")};
  if (sflow.rdma_samples != 0) {
    parts[0] += fmt::format(
        " ({} of RDMA, at 1 in {}{})", grouped(sflow.rdma_samples), grouped(sflow.least_rate),
        sflow.most_rate == sflow.least_rate ? "" : " to " + grouped(sflow.most_rate));
  }
  if (sflow.discards != 0) {
    parts.push_back(fmt::format("{} ({} of RDMA)", counted(sflow.discards, "drop notice"),
                                grouped(sflow.rdma_discards)));
  }
  if (sflow.counter_samples != 0) parts.push_back(counted(sflow.counter_samples, "counter sample"));
  report.overview.push_back(
      fmt::format("sFlow from {}: {}.{}", counted(sflow.agents.size(), "agent"), listed(parts),
                  sflow.pairs.empty() ? "" : " Figures marked ~ are estimates."));
  parts.clear();
  if (sflow.lost_datagrams != 0)
    parts.push_back(counted(sflow.lost_datagrams, "datagram") + " that never came");
  if (sflow.lost_samples != 0)
    parts.push_back(counted(sflow.lost_samples, "sample") + " that a switch could not send");
  if (sflow.unread_samples != 0)
    parts.push_back(counted(sflow.unread_samples, "sample") +
                    " in datagrams that are cut short or malformed");
  if (!parts.empty())
    report.overview.push_back(fmt::format("The sFlow figures leave out {}.", listed(parts)));
}

}  // namespace

void add_sflow_section(const Facts& facts, CaptureReport& report) {
  const auto* sflow = facts.find<SflowFacts>();
  if (sflow == nullptr) return;
  add_sflow_overview(*sflow, report);
  std::uint64_t lost_discards = 0;
  for (const auto& [agent, count] : sflow->lost_discards) lost_discards += count;
  Json json{{"agents", sflow->agents.size()},
            {"datagrams", sflow->datagrams},
            {"packet_samples", sflow->packet_samples},
            {"rdma_samples", sflow->rdma_samples},
            {"counter_samples", sflow->counter_samples},
            {"discards", sflow->discards},
            {"rdma_discards", sflow->rdma_discards},
            {"lost_datagrams", sflow->lost_datagrams},
            {"lost_samples", sflow->lost_samples},
            {"lost_discards", lost_discards},
            {"unread_samples", sflow->unread_samples},
            {"estimated", true},
            {"pairs", Json::array()},
            {"classes", Json::array()},
            {"pfc", Json::array()}};
  add_estimates(*sflow, json, report);
  add_pfc_counters(*sflow, json["pfc"], report);
  report.details["sflow"] = std::move(json);
}

}  // namespace rdmascope
