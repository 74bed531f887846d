#pragma once

#include <algorithm>

namespace rdmascope {

template <typename List>
void sort_distinct(List& list) {
  std::sort(list.begin(), list.end());
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

/// Appends, and drops repeats before the list would grow, so its size follows the distinct values.
template <typename List, typename Value>
void add_distinct(List& list, const Value& value) {
  if (!list.empty() && list.back() == value) return;
  if (list.size() == list.capacity()) {
    sort_distinct(list);
    list.reserve(2 * list.size());
  }
  list.push_back(value);
}

}  // namespace rdmascope
