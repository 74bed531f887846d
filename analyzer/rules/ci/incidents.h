// Whether a baseline holds an incident: the same rule and cause, on hosts that had it.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "model/report.h"

namespace rdmascope {

/// The findings of one rule in a baseline's capture.
class KnownIncidents {
 public:
  /// With `any_hosts`, an incident is the same on whichever hosts it happens.
  KnownIncidents(const CaptureReport& capture, std::span<const Finding* const> findings,
                 bool any_hosts);

  struct Novelty {
    bool cause = false;
    /// Those that did not have this cause, or had it with a lower severity.
    std::set<Address> hosts;

    explicit operator bool() const { return cause || !hosts.empty(); }
  };
  Novelty what_is_new(const Finding& finding) const;
  /// What the known findings about just the same hosts lost; 0 if there are none.
  Nanos time_lost_by(const std::vector<Address>& hosts) const;

 private:
  struct Cause {
    std::string variant;
    /// From the evidence; empty where a report does not say.
    std::string named;

    friend bool operator<(const Cause& a, const Cause& b) {
      return std::tie(a.variant, a.named) < std::tie(b.variant, b.named);
    }
  };
  Cause cause_of(const Finding& finding, const FindingCase& one) const;

  bool first_release_;
  bool any_hosts_;
  /// The worst severity of each host.
  std::map<Cause, std::map<Address, Severity>> hosts_by_cause_;
  std::map<std::vector<Address>, Nanos> time_lost_;
  /// The hosts that the known findings blame.
  std::set<Address> blamed_;
  /// The pairs that they are about.
  std::set<std::vector<Address>> pairs_;
  bool lists_pairs_ = true;
};

}  // namespace rdmascope
