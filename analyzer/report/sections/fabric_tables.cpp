#include "report/sections/fabric_tables.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "rules/fabric/wording.h"
#include "rules/judge.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_congested_listed = 1'024;

std::string code_cell(const std::optional<std::uint8_t>& code) {
  return code ? std::to_string(*code) : "-";
}

std::string mean_cell(const Durations& durations) {
  return durations.count == 0 ? "-" : human_duration(durations.mean());
}

std::string ets_cell(const std::optional<DcbxEts>& ets) {
  if (!ets) return "-";
  // Class 15 is CEE's and many switches' name for strict priority.
  std::map<std::uint8_t, CodeSet> classes;
  for (std::uint8_t i = 0; i < priority_count; ++i) classes[ets->class_of_priority[i]].insert(i);
  std::vector<std::string> parts;
  parts.reserve(classes.size());
  for (const auto& [number, priorities] : classes) {
    parts.push_back(
        fmt::format("{}: {}", fmt::join(priorities, ","),
                    number < 8 ? fmt::format("{}%", ets->percent_of_class[number]) : "unlimited"));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

std::string applications_cell(const std::vector<DcbxApplication>& applications) {
  std::vector<std::string> parts;
  for (const DcbxApplication& entry : applications) {
    const std::string_view selector =
        name_of(app_selector_names, static_cast<unsigned>(entry.selector));
    parts.push_back(entry.selector == AppSelector::ethertype
                        ? fmt::format("EtherType {:#06x} → {}", entry.value, entry.priority)
                        : fmt::format("{} {} → {}", selector.empty() ? "unknown" : selector,
                                      entry.value, entry.priority));
  }
  return parts.empty() ? "-" : listed(parts);
}

}  // namespace

std::vector<ClassUse> class_uses(const Facts& facts) {
  std::map<std::pair<bool, ClassMarking>, ClassUse> classes;
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    const bool infiniband = traffic.carrier == Carrier::infiniband;
    ClassUse& use = classes
                        .try_emplace({infiniband, traffic.marking},
                                     ClassUse{traffic.marking, traffic.priority, infiniband})
                        .first->second;
    use.packets[static_cast<int>(traffic.cargo)] += traffic.packets;
    use.bytes[static_cast<int>(traffic.cargo)] += traffic.bytes;
    if (traffic.cargo != Cargo::data) continue;
    use.ecn_capable += traffic.ecn_capable ? traffic.packets : 0;
    use.marked += traffic.marked;
  }
  std::vector<ClassUse> uses;
  uses.reserve(classes.size());
  for (const auto& entry : classes) uses.push_back(entry.second);
  std::stable_sort(uses.begin(), uses.end(), [](auto& a, auto& b) { return a.bytes > b.bytes; });
  return uses;
}

std::vector<const CongestedFlow*> most_congested_flows(const Facts& facts) {
  std::vector<const CongestedFlow*> flows;
  for (const CongestedFlow& flow : facts.fabric.congested_flows) flows.push_back(&flow);
  std::stable_sort(flows.begin(), flows.end(),
                   [](auto* a, auto* b) { return a->cnps + a->marks > b->cnps + b->marks; });
  flows.resize(std::min(flows.size(), most_congested_listed));
  return flows;
}

Table class_table(const Facts& facts) {
  Table table{"Traffic classes",
              {"DSCP", "PCP", "Priority", "Data", "ECN-capable", "Marked", "ACKs", "CNPs",
               "Management", "Not RDMA"}};
  for (const ClassUse& use : class_uses(facts)) {
    const auto packets = [&](Cargo cargo) { return use.packets[static_cast<int>(cargo)]; };
    const auto volume = [&](Cargo cargo) {
      return packets(cargo) == 0
                 ? "-"
                 : human_bytes(static_cast<double>(use.bytes[static_cast<int>(cargo)]));
    };
    const auto count = [&](Cargo cargo) {
      return packets(cargo) == 0 ? "-" : grouped(packets(cargo));
    };
    const auto share = [&](std::uint64_t part) {
      return packets(Cargo::data) == 0 ? "-" : percent(part, packets(Cargo::data));
    };
    const bool guessed = use.priority.assumed() && use.marking.dscp > 0;
    table.rows.push_back(
        {code_cell(use.marking.dscp), use.infiniband ? "-" : code_cell(use.marking.pcp),
         use.infiniband ? "SL " + code_cell(use.marking.pcp)
                        : fmt::format("{}{}", use.priority.value, guessed ? " (assumed)" : ""),
         volume(Cargo::data), use.marking.dscp ? share(use.ecn_capable) : "-", share(use.marked),
         count(Cargo::ack), count(Cargo::cnp), count(Cargo::management), volume(Cargo::other)});
  }
  return table;
}

Table pause_table(const Facts& facts, const Policy& policy) {
  const HostNames names = host_names(facts, policy);
  Table table{"Pauses",
              {"Sender", "Interface", "Priority", "Requests", "Resumes", "Pauses", "Paused",
               "Share", "Longest", "Link speed"}};
  for (const Pauses& pauses : facts.fabric.pauses) {
    table.rows.push_back(
        {device_text(pauses.sender, facts, names), std::to_string(pauses.interface),
         pauses.priority == all_priorities ? "all" : std::to_string(pauses.priority),
         grouped(pauses.requests.count), grouped(pauses.resumes), grouped(pauses.stretches),
         human_duration(pauses.paused), percent(pauses.paused_percent, 100),
         human_duration(pauses.longest.duration()), speed_text(pauses.speed)});
    table.subjects.push_back({.span = pauses.longest, .chart = "pauses"});
  }
  return table;
}

Table congestion_table(const Facts& facts, const HostNames& names) {
  Table table{"Congestion loop",
              {"Stream", "Sender", "Receiver", "Marked", "CNPs", "Mark to CNP", "CNP gap", "Cut",
               "Expected", "Recovery"}};
  for (const CongestedFlow* flow : most_congested_flows(facts)) {
    const auto cut = [&](double share) {
      return flow->cuts_measured == 0 ? "-" : fmt::format("{}%", std::lround(100 * share));
    };
    table.rows.push_back(
        {flow->stream == no_stream ? "-" : std::to_string(flow->stream), names.label(flow->src),
         names.label(flow->dst), percent(flow->marks, flow->packets), grouped(flow->cnps),
         mean_cell(flow->cnp_delay),
         flow->cnp_gap.count == 0 ? "-" : "≥ " + human_duration(flow->cnp_gap.least),
         cut(flow->measured_cut), cut(flow->expected_cut), mean_cell(flow->recovery)});
    table.subjects.push_back({flow->stream, {flow->src, flow->dst}});
  }
  return table;
}

Table dcbx_table(const Facts& facts, const HostNames& names) {
  Table table{"DCBX",
              {"Device", "Form", "PFC on", "Willing", "Bandwidth by priority", "Applications"}};
  for (const LldpSpeaker& speaker : facts.fabric.speakers) {
    const Dcbx& dcbx = speaker.dcbx;
    if (dcbx.empty()) continue;
    table.rows.push_back({device_text(speaker.mac, facts, names), dcbx.cee ? "CEE" : "IEEE",
                          dcbx.pfc ? codes_text(codes_in(dcbx.pfc->enabled), "and") : "-",
                          !dcbx.pfc           ? "-"
                          : dcbx.pfc->willing ? "yes"
                                              : "no",
                          ets_cell(dcbx.ets ? dcbx.ets : dcbx.recommended_ets),
                          applications_cell(dcbx.applications)});
  }
  return table;
}

}  // namespace rdmascope
