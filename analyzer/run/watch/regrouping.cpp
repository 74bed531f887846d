#include "run/watch/regrouping.h"

#include <algorithm>
#include <vector>

namespace rdmascope::watch {
namespace {

bool have_one_in_common(const std::vector<Address>& a, const std::vector<Address>& b) {
  return std::find_first_of(a.begin(), a.end(), b.begin(), b.end()) != a.end();
}

bool names_a_culprit(const Finding& finding) {
  return finding.culprit && !finding.culprit->hosts.empty();
}

bool takes_in(const Finding& group, const Finding& part) {
  if (group.folded_cases.empty()) return false;
  return !names_a_culprit(group) || have_one_in_common(group.culprit->hosts, part.hosts);
}

}  // namespace

bool share_a_host(const Finding& a, const Finding& b) {
  return a.hosts.empty() || b.hosts.empty() || have_one_in_common(a.hosts, b.hosts);
}

bool are_grouped_together(const Finding& a, const Finding& b) {
  if (a.variant != b.variant) return false;
  if (names_a_culprit(a) && names_a_culprit(b) &&
      !have_one_in_common(a.culprit->hosts, b.culprit->hosts))
    return false;
  return takes_in(a, b) || takes_in(b, a);
}

bool says_less(const Finding& later, const Finding& earlier) {
  if (later.severity > earlier.severity) return false;
  if (names_a_culprit(later) != names_a_culprit(earlier)) return names_a_culprit(earlier);
  return later.key != earlier.key && later.folded_cases.size() < earlier.folded_cases.size();
}

}  // namespace rdmascope::watch
