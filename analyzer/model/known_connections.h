#pragma once

#include <cstdint>
#include <set>
#include <tuple>

#include "wire/address.h"

namespace rdmascope {

/// Which QPs are connected, as the hosts themselves list them.
class KnownConnections {
 public:
  /// A host's list gives the number of the QP at the other end, but not that end's address.
  void add(const Address& host, std::uint32_t own_qp, std::uint32_t remote_qp) {
    ends_.emplace(host, own_qp, remote_qp);
  }
  bool joins(const Address& a, std::uint32_t qp_a, const Address& b, std::uint32_t qp_b) const {
    return ends_.contains({a, qp_a, qp_b}) || ends_.contains({b, qp_b, qp_a});
  }
  bool empty() const { return ends_.empty(); }

 private:
  std::set<std::tuple<Address, std::uint32_t, std::uint32_t>> ends_;
};

}  // namespace rdmascope
