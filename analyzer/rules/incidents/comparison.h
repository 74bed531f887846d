// Sets the pairs of hosts that have a symptom against those that do not, and words the result.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "rules/incidents/merging.h"
#include "rules/incidents/suspects.h"

namespace rdmascope::incidents {

/// All the data in a capture, with no events yet.
struct DataTraffic {
  explicit DataTraffic(const Facts& facts);

  std::map<HostPair, DataRoute> routes;
  /// These had a resend or a NAK, so they are no proof of a sound path.
  std::set<HostPair> troubled;
};

class RouteComparison {
 public:
  RouteComparison(const DataTraffic& traffic, const PairFindings& parts, const Rule& rule,
                  const HostNames& names, const Verdicts& out);

  /// Adds a finding for each host, or group of hosts, that stands out. Returns the other parts.
  PairFindings add_located(std::vector<Finding>& findings) const;
  /// Whether these are a few stray events among many routes, and no pair's own fault.
  bool is_scatter(const PairFindings& rest) const;
  /// One finding for parts that point at no host.
  Finding unlocated(const PairFindings& rest) const;
  /// A part that stays a finding, with what the other peers of its hosts show.
  Finding alone(const Finding& part) const;

 private:
  using Suspects = std::vector<Suspect>;

  std::vector<Suspects> incidents_of(const Suspects& suspects) const;
  bool spare_each_other(const Suspects& suspects) const;
  Finding located(const Suspects& suspects, const PairFindings& parts) const;
  void blame_suspects(const Suspects& suspects, bool congested, Finding& finding) const;
  std::string opening_words(const PairFindings& parts) const;
  std::string contrast_words(const PairFindings& parts) const;

  const PairFindings& parts_;
  const Rule& rule_;
  const HostNames& names_;
  const Verdicts& out_;
  bool by_rate_;
  std::vector<DataRoute> routes_;
  /// Of each host, those with which it exchanges data and nothing suffers.
  std::map<Address, std::set<Address>> sound_peers_;
  std::map<Address, std::set<Address>> all_peers_;
  std::map<Address, std::uint64_t> sound_packets_;
  std::map<HostPair, std::uint64_t> packets_;
};

}  // namespace rdmascope::incidents
