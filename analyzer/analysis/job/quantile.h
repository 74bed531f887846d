#pragma once

#include <algorithm>
#include <vector>

namespace rdmascope::job {

/// The value that this share of the others lies below, rounding down; 0 if there is none.
template <typename Value>
Value quantile(std::vector<Value> values, double share) {
  if (values.empty()) return 0;
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(share * (values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

}  // namespace rdmascope::job
