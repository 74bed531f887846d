#include "rules/incidents/merging.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace rdmascope::incidents {
namespace {

std::uint64_t own_events(const Finding& finding) {
  return finding.symptom.along.count + finding.symptom.against.count;
}

/// Counts add up, and so do those in an object of counts.
void add_evidence_counts(Json& whole, const Json& part) {
  if (part.is_object()) {
    for (const auto& member : part.items())
      add_evidence_counts(whole[member.key()], member.value());
  } else if (part.is_number_integer()) {
    whole = (whole.is_number() ? whole.get<std::uint64_t>() : 0) + part.get<std::uint64_t>();
  }
}

void take_in_part(Finding& whole, const Finding& part, const Grouping& grouping) {
  whole.streams.insert(whole.streams.end(), part.streams.begin(), part.streams.end());
  whole.frames.insert(whole.frames.end(), part.frames.begin(), part.frames.end());
  whole.span.include(part.span);
  whole.episodes.add(part.episodes);
  add_time(whole.time_lost, part.time_lost);
  whole.confidence = std::min(whole.confidence, part.confidence);
  for (const std::string_view name : grouping.sums) {
    const std::string key{name};
    if (part.evidence.contains(key)) add_evidence_counts(whole.evidence[key], part.evidence[key]);
  }
  if (grouping.combine != nullptr) grouping.combine(whole.evidence, part.evidence);
}

}  // namespace

std::uint64_t events_in(const PairFindings& parts) {
  std::uint64_t events = 0;
  for (const Finding* part : parts) events += own_events(*part);
  return events;
}

const Finding& worst_of(const PairFindings& parts) {
  return **std::max_element(parts.begin(), parts.end(), [](const Finding* a, const Finding* b) {
    return std::tuple{own_events(*a), a->time_lost} < std::tuple{own_events(*b), b->time_lost};
  });
}

Finding merged_finding(const PairFindings& parts, const Rule& rule, std::string_view identity,
                       const Verdicts& out) {
  const Finding& worst = worst_of(parts);
  Finding whole = worst;
  if (parts.size() == 1) return whole;
  std::set<Address> others;
  std::set<std::vector<Address>> pairs;
  whole.folded_cases.reserve(parts.size());
  for (const Finding* part : parts) {
    if (part != &worst) take_in_part(whole, *part, rule.grouping);
    whole.folded_cases.push_back({part->hosts, part->variant});
    others.insert(part->hosts.begin(), part->hosts.end());
    pairs.insert(part->hosts);
  }
  for (const Address& host : worst.hosts) others.erase(host);
  whole.hosts.insert(whole.hosts.end(), others.begin(), others.end());
  whole.subject = fmt::format("{} → {}", out.host(worst.hosts[0]), out.host(worst.hosts[1]));
  if (pairs.size() > 1)
    whole.subject +=
        " and " + counted(pairs.size() - 1, "more pair of hosts", "more pairs of hosts");
  whole.key =
      fmt::format("{}/{}{}{}", rule.id, identity, whole.variant.empty() ? "" : "/", whole.variant);
  whole.filter.clear();
  whole.evidence["pairs"] = pairs.size();
  return whole;
}

}  // namespace rdmascope::incidents
