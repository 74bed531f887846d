// What --host and --qp leave of a report. The whole capture is judged first, since a culprit shows
// only against the hosts that did not suffer.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/facts.h"
#include "model/finding.h"
#include "rules/policy/policy.h"

namespace rdmascope {

struct Selected {
  /// Those named or, with --qp alone, the ends of the chosen streams.
  std::set<Address> hosts;
  std::set<StreamId> streams;
  bool by_qp = false;
  /// "gpu06 and QP 0x000012"
  std::string description;
  /// See CaptureReport::unmatched_selectors.
  std::map<std::string, std::string> unmatched;
};

/// Fills in `diagnosis.selected`, and keeps only the findings that concern it, with their causes.
/// It does nothing if the policy selects nothing.
void narrow_diagnosis(const Facts& facts, const Policy& policy, Diagnosis& diagnosis);
Streams selected_streams(const Streams& streams, const Selected& selected);

}  // namespace rdmascope
