#include "rules/ci/incidents.h"

#include <algorithm>

namespace rdmascope {
namespace {

std::vector<FindingCase> cases_in(const Finding& finding) {
  if (!finding.folded_cases.empty()) return finding.folded_cases;
  return {{finding.hosts, finding.variant}};
}

}  // namespace

KnownIncidents::Cause KnownIncidents::cause_of(const Finding& finding,
                                               const FindingCase& one) const {
  Cause cause;
  const bool names_a_host =
      std::any_of(one.hosts.begin(), one.hosts.end(),
                  [&](const Address& host) { return host.text() == one.variant; });
  if (!first_release_ && !(any_hosts_ && names_a_host)) cause.variant = one.variant;
  // A folded finding has the evidence of only one of its cases.
  if (finding.folded) return cause;
  for (const char* key : {"code", "reason", "cause"}) {
    const auto value = finding.evidence.find(key);
    // Numbers are off the wire. Words are a judgement, which the first release made differently.
    if (value != finding.evidence.end() &&
        (value->is_number() || (value->is_string() && !first_release_)))
      cause.named += value->dump(-1, ' ', false, Json::error_handler_t::replace) + ',';
  }
  return cause;
}

KnownIncidents::KnownIncidents(const CaptureReport& capture,
                               std::span<const Finding* const> findings, bool any_hosts)
    : first_release_{capture.first_release}, any_hosts_{any_hosts} {
  for (const Finding* finding : findings) {
    add_time(time_lost_[finding->hosts], finding->time_lost);
    if (finding->culprit)
      blamed_.insert(finding->culprit->hosts.begin(), finding->culprit->hosts.end());
    lists_pairs_ &= !finding->folded || !finding->folded_cases.empty();
    for (const FindingCase& one : cases_in(*finding)) {
      pairs_.insert(one.hosts);
      auto& hosts = hosts_by_cause_[cause_of(*finding, one)];
      for (const Address& host : one.hosts) hosts[host] = std::max(hosts[host], finding->severity);
    }
  }
}

KnownIncidents::Novelty KnownIncidents::what_is_new(const Finding& finding) const {
  Novelty novelty;
  for (const FindingCase& one : cases_in(finding)) {
    const Cause cause = cause_of(finding, one);
    std::set<Address> unknown{one.hosts.begin(), one.hosts.end()};
    bool cause_is_known = false;
    // Causes are sorted by variant, so those that can fit lie together.
    for (auto known = hosts_by_cause_.lower_bound({cause.variant, ""});
         known != hosts_by_cause_.end() && known->first.variant == cause.variant; ++known) {
      const std::string& named = known->first.named;
      if (!named.empty() && !cause.named.empty() && named != cause.named) continue;
      cause_is_known = true;
      std::erase_if(unknown, [&](const Address& host) {
        const auto had = known->second.find(host);
        return had != known->second.end() && had->second >= finding.severity;
      });
    }
    novelty.cause |= !cause_is_known;
    if (!any_hosts_) novelty.hosts.merge(unknown);
  }
  // One bad link has every host among its sufferers, and must not excuse the next bad link.
  const auto& cases = finding.folded_cases;
  if (any_hosts_ || !finding.culprit || cases.empty() || !lists_pairs_) return novelty;
  const auto known_pairs = std::count_if(cases.begin(), cases.end(), [&](const FindingCase& one) {
    return pairs_.contains(one.hosts);
  });
  for (const Address& host : finding.culprit->hosts) {
    if (!blamed_.contains(host) && 2 * known_pairs < std::ssize(cases)) novelty.hosts.insert(host);
  }
  return novelty;
}

Nanos KnownIncidents::time_lost_by(const std::vector<Address>& hosts) const {
  const auto found = time_lost_.find(hosts);
  return found == time_lost_.end() ? 0 : found->second;
}

}  // namespace rdmascope
