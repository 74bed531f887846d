#include "rules/incidents/grouping.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "rules/incidents/comparison.h"
#include "rules/incidents/merging.h"

namespace rdmascope {
namespace incidents {
namespace {

/// With fewer, each pair of hosts, or each culprit, is as likely to be an incident of its own.
constexpr std::size_t many_cases = 3;

std::size_t conversations_in(const PairFindings& parts) {
  std::set<HostPair> pairs;
  for (const Finding* part : parts) pairs.insert(std::minmax(part->hosts[0], part->hosts[1]));
  return pairs.size();
}

bool have_a_host_in_common(const PairFindings& parts) {
  return std::ranges::any_of(parts[0]->hosts, [&](const Address& host) {
    return std::ranges::all_of(
        parts, [&](const Finding* part) { return std::ranges::count(part->hosts, host) != 0; });
  });
}

/// Parts findings whose times lie more than `calm` apart.
std::vector<PairFindings> split_by_time(PairFindings parts, Nanos calm) {
  std::stable_sort(parts.begin(), parts.end(), [](const Finding* a, const Finding* b) {
    return a->span.first.time < b->span.first.time;
  });
  std::vector<PairFindings> spells;
  Nanos end = 0;
  for (const Finding* part : parts) {
    if (spells.empty() || part->span.first.time - end > calm) spells.emplace_back();
    spells.back().push_back(part);
    end = std::max(end, part->span.last.time);
  }
  return spells;
}

class IncidentList {
 public:
  IncidentList(const Rule& rule, const Facts& facts, const HostNames& names, const Verdicts& out)
      : rule_{rule}, facts_{facts}, names_{names}, out_{out} {}

  /// `parts` are alike but for their hosts and times.
  void add(const PairFindings& parts) {
    const Grouping::By by = rule_.grouping.by;
    if (parts[0]->culprit) return add_by_culprit(parts);
    // A symptom whose kind is known has a cause that no comparison of hosts should overrule.
    if (by == Grouping::By::culprit || parts[0]->severity == Severity::note ||
        !parts[0]->symptom.kind.empty()) {
      if (conversations_in(parts) < many_cases) return keep_apart(parts);
      return add_alike(parts, "many");
    }
    if (by == Grouping::By::loss_rate) return add_by_comparison(parts);
    for (const PairFindings& spell :
         split_by_time(parts, by == Grouping::By::silence ? Episodes::calm : 0))
      add_by_comparison(spell);
  }

  std::vector<Finding> findings;

 private:
  void keep_apart(const PairFindings& parts) {
    for (const Finding* part : parts) findings.push_back(*part);
  }

  void add_alike(const PairFindings& parts, std::string_view identity) {
    Finding& whole = findings.emplace_back(merged_finding(parts, rule_, identity, out_));
    if (parts.size() == 1) return;
    whole.summary += fmt::format(" That is from {} to {}, and the like happened in {}.",
                                 out_.host(whole.hosts[0]), out_.host(whole.hosts[1]),
                                 counted(parts.size() - 1, "more case"));
  }

  void add_by_culprit(const PairFindings& parts) {
    std::map<std::vector<Address>, PairFindings> by_hosts;
    for (const Finding* part : parts) {
      if (part->culprit) by_hosts[part->culprit->hosts].push_back(part);
    }
    if (by_hosts.size() < many_cases) {
      for (const auto& [hosts, own] : by_hosts) {
        if (conversations_in(own) == 1) {
          keep_apart(own);
        } else {
          add_alike(own, hosts.empty() ? "many" : "culprit=" + hosts[0].text());
        }
      }
      return;
    }
    add_alike(parts, "many-culprits");
    std::set<Address> all;
    for (const auto& entry : by_hosts) all.insert(entry.first.begin(), entry.first.end());
    Finding& whole = findings.back();
    if (whole.culprit) whole.culprit->hosts.assign(all.begin(), all.end());
    whole.blame.clear();
  }

  void add_by_comparison(const PairFindings& parts) {
    // Each comparison walks all the traffic, and a report folds that many findings anyway.
    constexpr std::size_t most_comparisons = 64;
    if (++comparisons_ > most_comparisons) return add_alike(parts, "many");
    if (!traffic_) traffic_.emplace(facts_);
    const RouteComparison comparison{*traffic_, parts, rule_, names_, out_};
    const PairFindings rest = comparison.add_located(findings);
    if (rest.empty()) return;
    const std::size_t conversations = conversations_in(rest);
    if (conversations >= many_cases || (conversations > 1 && have_a_host_in_common(rest)) ||
        comparison.is_scatter(rest)) {
      findings.push_back(comparison.unlocated(rest));
      return;
    }
    for (const Finding* part : rest) findings.push_back(comparison.alone(*part));
  }

  const Rule& rule_;
  const Facts& facts_;
  const HostNames& names_;
  const Verdicts& out_;
  std::optional<DataTraffic> traffic_;
  std::size_t comparisons_ = 0;
};

}  // namespace
}  // namespace incidents

void group_into_incidents(std::vector<Finding>& findings, std::size_t first, const Rule& rule,
                          const Facts& facts, const HostNames& names, const Verdicts& out) {
  if (rule.grouping.by == Grouping::By::nothing || findings.size() == first) return;
  incidents::IncidentList list{rule, facts, names, out};
  using Likeness = std::tuple<std::string, std::string, Severity, int>;
  std::map<Likeness, incidents::PairFindings> alike;
  for (const Finding& finding : std::span{findings}.subspan(first)) {
    if (finding.hosts.size() != 2 || !finding.hosts_identify) {
      list.findings.push_back(finding);
      continue;
    }
    const int where = finding.culprit ? static_cast<int>(finding.culprit->where) : -1;
    alike[{finding.variant, finding.symptom.kind, finding.severity, where}].push_back(&finding);
  }
  for (const auto& entry : alike) list.add(entry.second);
  findings.resize(first);
  std::move(list.findings.begin(), list.findings.end(), std::back_inserter(findings));
}

}  // namespace rdmascope
