#pragma once

#include <fmt/format.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/facts.h"
#include "model/finding.h"
#include "rules/host_names.h"
#include "rules/policy/policy.h"

namespace rdmascope {

class Verdicts;

/// A number that `[rules.ID]` in a policy can change. Its name ends in its unit.
struct Threshold {
  std::string_view name;
  double value;
  std::string_view meaning;
};

/// One file under catalog/ defines one of these, named as the file is. Its text feeds `explain`,
/// the manual and Wireshark's expert info.
struct Rule {
  std::string_view id;
  Severity severity;
  /// One sentence.
  std::string_view meaning;
  /// When it fires, when it holds back, and what it can be mistaken for.
  std::string_view details;
  std::string_view advice;
  std::vector<Threshold> thresholds;
  /// Rules whose findings this one's can cause, where they share time, hosts and class.
  std::vector<std::string_view> explains;
  /// Null for a rule that judges reports and not captures.
  void (*check)(const Facts&, const Policy&, Verdicts&) = nullptr;
  /// Runs after every check, to add what this rule knows to the findings of others.
  void (*amend)(const Facts&, std::vector<Finding>&) = nullptr;
};

/// Sorted by id.
std::span<const Rule* const> all_rules();
const Rule* find_rule(std::string_view id);

/// Takes one rule's verdicts, and helps it to word them. A rule that says nothing is clean.
class Verdicts {
 public:
  Verdicts(const Rule& rule, const Facts& facts, const Policy& policy, const HostNames& names,
           Diagnosis& diagnosis)
      : rule_{rule}, facts_{facts}, policy_{policy}, names_{names}, diagnosis_{diagnosis} {}

  void add(Finding finding);
  /// Only a rule's first reason is kept.
  void inconclusive(std::string reason);

  /// The policy's value, or else the rule's.
  double threshold(std::string_view name) const;
  std::string host(const Address& address) const { return names_.label(address); }
  /// "between 0.412 s and 0.655 s" or "at 0.412 s", from the capture's start.
  std::string when(const Span& span) const;
  std::string when(Moment moment) const { return when(Span{moment, moment}); }
  /// A finding with its subject, hosts and streams filled in.
  Finding about(const Address& src, const Address& dst, std::vector<StreamId> streams = {}) const;

 private:
  const Rule& rule_;
  const Facts& facts_;
  const Policy& policy_;
  const HostNames& names_;
  Diagnosis& diagnosis_;
};

/// The severity that a finding of `rule` ends with under `policy`, given the one that it asked for.
Severity severity_under(const Policy& policy, const Rule& rule, Severity asked = Severity::off);

}  // namespace rdmascope
