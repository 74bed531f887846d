#include "rules/ci/counterparts.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>
#include <string>

namespace rdmascope {
namespace {

/// The endings of a capture's name, shortest first: its path's, the whole path, and then the same
/// for the merged report that it came from.
std::vector<std::string> endings_of(const CaptureReport& capture) {
  std::vector<std::string> endings;
  std::string ending;
  for (const std::string* path : {&capture.path, &capture.source}) {
    // A baseline holds a name as JSON can, with other bytes than UTF-8 replaced.
    const std::string stored =
        Json::parse(Json(*path).dump(-1, ' ', false, Json::error_handler_t::replace));
    const std::vector<std::string> parts = absl::StrSplit(stored, '/', absl::SkipEmpty{});
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      if (*part != ".") endings.push_back(ending += *part + '/');
    }
    if (!path->empty()) endings.push_back(ending += '/');
  }
  return endings;
}

std::string hosts_key(const CaptureReport& capture) {
  std::set<Address> hosts;
  for (const Stream& stream : capture.streams) hosts.insert({stream.src, stream.dst});
  std::string key;
  for (const Address& host : hosts) key += host.text() + ' ';
  return key;
}

/// The baseline's captures whose names share an ending.
struct Namesakes {
  std::vector<std::size_t> indexes;
  /// Filled when a name first fails to decide.
  absl::flat_hash_map<std::string, std::vector<std::size_t>> by_hosts;
  /// The run's captures for which this is the longest shared ending.
  std::vector<std::size_t> claimants;
};

/// Tells namesakes apart by their hosts, or else by their order if the run has just as many.
std::optional<std::size_t> choose_namesake(const Report& baseline, Namesakes& namesakes,
                                           const CaptureReport& capture, std::size_t place) {
  if (namesakes.indexes.size() == 1) return namesakes.indexes[0];
  if (namesakes.by_hosts.empty()) {
    for (const std::size_t index : namesakes.indexes)
      namesakes.by_hosts[hosts_key(baseline.captures[index])].push_back(index);
  }
  const auto same = namesakes.by_hosts.find(hosts_key(capture));
  if (same == namesakes.by_hosts.end()) return std::nullopt;
  if (same->second.size() == 1) return same->second[0];
  if (namesakes.claimants.size() == namesakes.indexes.size()) return namesakes.indexes[place];
  return std::nullopt;
}

}  // namespace

std::vector<Counterpart> find_counterparts(const Report& baseline,
                                           std::span<const CaptureReport> run) {
  const auto readable = [&](std::size_t index) {
    const CaptureReport& capture = baseline.captures[index];
    return Counterpart{capture.error.empty() ? &capture : nullptr};
  };
  const bool lone = baseline.captures.size() == 1;
  if (lone && (run.size() == 1 || baseline.captures[0].first_release))
    return std::vector<Counterpart>(run.size(), readable(0));

  absl::flat_hash_map<std::string, Namesakes> by_ending;
  for (std::size_t index = 0; index < baseline.captures.size(); ++index) {
    for (const std::string& ending : endings_of(baseline.captures[index]))
      by_ending[ending].indexes.push_back(index);
  }
  std::vector<std::size_t> shared_length(run.size());
  for (std::size_t index = 0; index < run.size(); ++index) {
    const std::vector<std::string> endings = endings_of(run[index]);
    const auto longest = std::find_if(endings.rbegin(), endings.rend(),
                                      [&](const auto& each) { return by_ending.contains(each); });
    if (longest == endings.rend()) continue;
    shared_length[index] = endings.rend() - longest;
    by_ending[*longest].claimants.push_back(index);
  }

  std::vector<std::optional<std::size_t>> chosen(run.size());
  std::vector<std::size_t> best_claim(baseline.captures.size());
  for (auto& [ending, namesakes] : by_ending) {
    for (std::size_t place = 0; place < namesakes.claimants.size(); ++place) {
      const std::size_t index = namesakes.claimants[place];
      chosen[index] = choose_namesake(baseline, namesakes, run[index], place);
      if (!chosen[index]) continue;
      std::size_t& best = best_claim[*chosen[index]];
      best = std::max(best, shared_length[index]);
    }
  }
  std::vector<Counterpart> counterparts(run.size());
  for (std::size_t index = 0; index < run.size(); ++index) {
    if (chosen[index] && best_claim[*chosen[index]] == shared_length[index])
      counterparts[index] = readable(*chosen[index]);
  }
  if (!lone) return counterparts;
  // A capture that stands beside the baseline's own is another test, whose faults nobody accepted.
  const bool own_is_there = best_claim[0] != 0;
  for (Counterpart& each : counterparts) {
    if (each.capture == nullptr) each = {readable(0).capture, /*excuses=*/!own_is_there};
  }
  return counterparts;
}

}  // namespace rdmascope
