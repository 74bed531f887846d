#include "report/ranking.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "rules/rule.h"

namespace rdmascope {
namespace {

/// Causes have lower ids than their symptoms. A note explains, but is not what needs fixing.
const Finding& root_of(const CaptureReport& capture, const Finding& finding) {
  const Finding* root = &finding;
  for (bool moved = true; moved;) {
    const auto cause =
        std::find_if(root->caused_by.begin(), root->caused_by.end(), [&](std::uint32_t id) {
          return id < root->id && capture.findings[id].severity >= Severity::warning;
        });
    moved = cause != root->caused_by.end();
    if (moved) root = &capture.findings[*cause];
  }
  return *root;
}

template <typename Key, typename Item, typename Weight>
std::vector<Item> heaviest_first(std::map<Key, Item>& items, Weight weight) {
  std::vector<Item> list;
  list.reserve(items.size());
  for (auto& entry : items) list.push_back(std::move(entry.second));
  std::stable_sort(list.begin(), list.end(),
                   [&](const Item& a, const Item& b) { return weight(a) > weight(b); });
  return list;
}

/// A symptom's time lost is mostly its root's over again, so a chain costs its dearest link.
std::vector<Nanos> cost_by_root(const CaptureReport& capture) {
  std::vector<Nanos> costs(capture.findings.size());
  for (const Finding& finding : capture.findings) {
    Nanos& cost = costs[root_of(capture, finding).id];
    cost = std::max(cost, finding.time_lost);
  }
  return costs;
}

std::string cost_text(Nanos time) { return time > 0 ? human_duration(time) : "-"; }

}  // namespace

Ranking rank_trouble(const Report& report) {
  std::map<std::string, RankedCause> causes;
  std::map<Address, RankedHost> hosts;
  for (std::size_t index = 0; index < report.captures.size(); ++index) {
    const CaptureReport& capture = report.captures[index];
    const std::vector<Nanos> costs = cost_by_root(capture);
    for (const Finding& finding : capture.findings) {
      if (!capture.fails(finding, Severity::warning) || only_restates(finding)) continue;
      const std::string& root_rule = root_of(capture, finding).rule;
      RankedCause& cause = causes[root_rule];
      cause.rule = root_rule;
      cause.severity = std::max(cause.severity, finding.severity);
      ++cause.findings;
      add_time(cause.time_lost, costs[finding.id]);
      cause.captures.insert(index);
      cause.hosts.insert(finding.hosts.begin(), finding.hosts.end());

      for (const Address& address : std::set(finding.hosts.begin(), finding.hosts.end())) {
        RankedHost& host = hosts[address];
        host.address = address;
        const auto name = capture.names.names.find(address);
        if (name != capture.names.names.end()) host.name = name->second;
        ++(finding.severity == Severity::error ? host.errors : host.warnings);
        add_time(host.time_lost, costs[finding.id]);
        host.captures.insert(index);
        if (finding.hosts.size() == 2)
          host.peers.insert(finding.hosts[finding.hosts[0] == address ? 1 : 0]);
        host.rules.insert(root_rule);
        if (finding.culprit) host.blamed += std::ranges::count(finding.culprit->hosts, address);
      }
      for (const FindingCase& one : finding.folded_cases) {
        if (one.hosts.size() != 2 || !hosts.contains(one.hosts[0]) || !hosts.contains(one.hosts[1]))
          continue;
        hosts[one.hosts[0]].peers.insert(one.hosts[1]);
        hosts[one.hosts[1]].peers.insert(one.hosts[0]);
      }
    }
  }
  return {heaviest_first(causes,
                         [](const RankedCause& c) {
                           return std::tuple{c.severity, c.captures.size(), c.time_lost};
                         }),
          heaviest_first(hosts, [](const RankedHost& h) {
            return std::tuple{h.blamed, h.errors, h.warnings, h.peers.size(), h.time_lost};
          })};
}

Table cause_table(const Ranking& ranking) {
  Table table{"Root causes", {"Rule", "Leads to", "Captures", "Findings", "Hosts", "Time lost"}};
  for (const RankedCause& cause : ranking.causes) {
    table.rows.push_back({cause.rule, std::string{severity_name(cause.severity)} + "s",
                          grouped(cause.captures.size()), grouped(cause.findings),
                          grouped(cause.hosts.size()), cost_text(cause.time_lost)});
  }
  return table;
}

Table host_table(const Ranking& ranking) {
  Table table{
      "Hosts",
      {"Host", "Blamed", "Errors", "Warnings", "Captures", "Peers", "Time lost", "Root causes"}};
  for (const RankedHost& host : ranking.hosts) {
    const std::vector<std::string> rules(host.rules.begin(), host.rules.end());
    const std::string address = host.address.text();
    table.rows.push_back({host.name.empty() ? address : host.name + " (" + address + ")",
                          grouped(host.blamed), grouped(host.errors), grouped(host.warnings),
                          grouped(host.captures.size()), grouped(host.peers.size()),
                          cost_text(host.time_lost), listed(rules, 2)});
  }
  return table;
}

}  // namespace rdmascope
