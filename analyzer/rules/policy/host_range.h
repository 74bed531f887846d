#pragma once

#include <optional>
#include <span>
#include <string>

#include "wire/address.h"

namespace rdmascope {

/// One host, or a subnet.
struct HostRange {
  Address base;
  /// Of the 128-bit form, so an IPv4 /24 has 120.
  unsigned prefix_bits = 128;

  /// Reads "192.0.2.1", "192.0.2.0/24", "2001:db8::/32" or "lid:6".
  static std::optional<HostRange> parse(const std::string& text);
  bool contains(const Address& address) const;
};

bool any_contains(std::span<const HostRange> ranges, const Address& address);

}  // namespace rdmascope
