#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.h"
#include "model/counted/multipath_facts.h"
#include "report/sections/sections.h"
#include "wire/multipath/delivery.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_multipath_rows = 1000;

using NackCounts = std::map<std::string, std::uint64_t>;

NackCounts nacks_by_name(PacketKind protocol, const MultipathTraffic& traffic) {
  NackCounts counts;
  for (const auto& [reason, count] : traffic.nacks_by_reason)
    counts[nack_reason_text(protocol, reason)] = count;
  return counts;
}

std::string nacks_text(const NackCounts& counts) {
  std::vector<std::pair<std::string, std::uint64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& each) { return each.second; });
  std::vector<std::string> parts;
  parts.reserve(sorted.size());
  for (const auto& [reason, count] : sorted)
    parts.push_back(fmt::format("{} {}", grouped(count), reason));
  return listed(parts, 3);
}

Json multipath_json(const HostPair& hosts, PacketKind protocol, const MultipathTraffic& traffic) {
  return {{"protocol", protocol == PacketKind::mrc ? "mrc" : "uet"},
          {"src", hosts.first.text()},
          {"dst", hosts.second.text()},
          {"flows", traffic.flows},
          {"packets", traffic.data.packets},
          {"bytes", traffic.data.bytes},
          {"bps", std::round(traffic.data.rate())},
          {"retransmitted_packets", traffic.resent},
          {"trimmed_packets", traffic.trims()},
          {"ce_packets", traffic.data.marked_packets},
          {"acks", traffic.acks},
          {"ecn_echoes", traffic.ecn_echoes},
          {"nacks", traffic.nacks},
          {"nacks_by_reason", nacks_by_name(protocol, traffic)}};
}

void add_multipath_overview(const MultipathFacts& facts, PacketKind protocol,
                            CaptureReport& report) {
  MultipathTraffic sum;
  std::uint64_t trims = 0;
  for (const auto& [key, traffic] : facts.pairs) {
    if (key.second != protocol) continue;
    sum.flows += traffic.flows;
    sum.data.packets += traffic.data.packets;
    sum.resent += traffic.resent;
    sum.nacks += traffic.nacks;
    sum.ecn_echoes += traffic.ecn_echoes;
    trims += traffic.trims();
    for (const auto& [reason, count] : traffic.nacks_by_reason)
      sum.nacks_by_reason[reason] += count;
  }
  if (sum.data.packets + sum.nacks + sum.ecn_echoes == 0) return;
  const std::string reasons = nacks_text(nacks_by_name(protocol, sum));
  report.overview.push_back(
      fmt::format("{}: {} in {}, with {}, {}, {} and {}{}.", multipath_name(protocol),
                  counted(sum.data.packets, "data packet"), counted(sum.flows, "flow"),
                  counted(sum.resent, "resend"), counted(trims, "trim"),
                  counted(sum.ecn_echoes, "ECN echo", "ECN echoes"), counted(sum.nacks, "NACK"),
                  reasons.empty() ? "" : " (" + reasons + ")"));
}

}  // namespace

void add_multipath_section(const Facts& facts, CaptureReport& report) {
  const auto* multipath = facts.find<MultipathFacts>();
  if (multipath == nullptr) return;
  for (const PacketKind protocol : {PacketKind::mrc, PacketKind::uet})
    add_multipath_overview(*multipath, protocol, report);

  std::vector<const decltype(multipath->pairs)::value_type*> rows;
  for (const auto& entry : multipath->pairs) {
    if (entry.second.data.packets + entry.second.acks + entry.second.nacks != 0)
      rows.push_back(&entry);
  }
  std::ranges::stable_sort(rows, std::greater{}, [](const auto* row) {
    return std::pair{row->second.resent + row->second.nacks, row->second.data.bytes};
  });
  report.details["multipath"] = {{"pair_count", rows.size()}, {"pairs", Json::array()}};
  rows.resize(std::min(rows.size(), most_multipath_rows));
  Table table{.title = "MRC and Ultra Ethernet",
              .columns = {"Type", "From → to", "Flows", "Packets", "Rate", "Resent", "Trimmed",
                          "ECN echoes", "NACKs"},
              .essential = true};
  for (const auto* row : rows) {
    const auto& [hosts, protocol] = row->first;
    const MultipathTraffic& traffic = row->second;
    table.rows.push_back(
        {protocol == PacketKind::mrc ? "MRC" : "UET",
         fmt::format("{} → {}", report.names.label(hosts.first), report.names.label(hosts.second)),
         grouped(traffic.flows), grouped(traffic.data.packets),
         traffic.data.rate() > 0 ? human_rate(traffic.data.rate()) : "-", grouped(traffic.resent),
         grouped(traffic.trims()), grouped(traffic.ecn_echoes), grouped(traffic.nacks)});
    table.subjects.push_back({.hosts = {hosts.first, hosts.second}});
    report.details["multipath"]["pairs"].push_back(multipath_json(hosts, protocol, traffic));
  }
  if (!table.rows.empty()) report.tables.push_back(std::move(table));
}

}  // namespace rdmascope
