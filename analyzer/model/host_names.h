#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "wire/address.h"

namespace rdmascope {

/// What the hosts are called. Addresses that share a name are one node. An analysis that learns
/// names or ranks adds one of these to Facts::conclusions, with printable names.
struct HostNames {
  std::map<Address, std::string> names;
  /// In a collective job.
  std::map<Address, std::uint32_t> ranks;

  /// "node01 (lid:6)", or the bare address.
  std::string label(const Address& address) const {
    const auto found = names.find(address);
    return found == names.end() ? address.text() : found->second + " (" + address.text() + ")";
  }
  /// Empty if it has none.
  std::string name_of(const Address& address) const {
    const auto found = names.find(address);
    return found == names.end() ? "" : found->second;
  }
};

}  // namespace rdmascope
