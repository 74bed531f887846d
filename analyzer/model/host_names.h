#pragma once

#include <map>
#include <string>

#include "wire/address.h"

namespace rdmascope {

/// Names from the policy and from the subnet's node descriptions.
struct HostNames {
  std::map<Address, std::string> names;

  /// "node01 (lid:6)", or the bare address.
  std::string label(const Address& address) const {
    const auto found = names.find(address);
    return found == names.end() ? address.text() : found->second + " (" + address.text() + ")";
  }
};

}  // namespace rdmascope
