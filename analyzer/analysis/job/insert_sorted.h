#pragma once

#include <algorithm>

namespace rdmascope::job {

/// Keeps `list` sorted and without repeats.
template <typename List, typename Value>
void insert_sorted(List& list, const Value& value) {
  const auto place = std::lower_bound(list.begin(), list.end(), value);
  if (place == list.end() || *place != value) list.insert(place, value);
}

}  // namespace rdmascope::job
