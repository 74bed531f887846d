#pragma once

#include <algorithm>
#include <vector>

#include "analysis/job/connections.h"
#include "analysis/job/disjoint_sets.h"

namespace rdmascope::job {

/// The addresses that some connections use, numbered in their order.
class Nics {
 public:
  template <typename Connections>
  explicit Nics(const Connections& connections) {
    for (const Connection& each : connections) {
      for (const auto& [sender, receiver] : each.paths)
        list_.insert(list_.end(), {sender, receiver});
    }
    std::ranges::sort(list_);
    list_.erase(std::unique(list_.begin(), list_.end()), list_.end());
  }
  std::uint32_t size() const { return list_.size(); }
  const Address& operator[](std::uint32_t index) const { return list_[index]; }
  std::uint32_t index_of(const Address& address) const {
    return std::ranges::lower_bound(list_, address) - list_.begin();
  }
  std::uint32_t sender(const Connection& each) const { return index_of(each.paths[0].first); }
  std::uint32_t receiver(const Connection& each) const { return index_of(each.paths[0].second); }

  /// Joins the NICs that carry one end of one connection.
  void join_merged(const Connection& each, DisjointSets& groups) const {
    for (const auto& [from, to] : each.paths) {
      groups.join(sender(each), index_of(from));
      groups.join(receiver(each), index_of(to));
    }
  }

 private:
  std::vector<Address> list_;
};

}  // namespace rdmascope::job
