#include "rules/policy/host_range.h"

#include <absl/strings/numbers.h>

#include <algorithm>

namespace rdmascope {

std::optional<HostRange> HostRange::parse(const std::string& text) {
  const std::size_t slash = text.find('/');
  const std::optional<Address> base = Address::parse(text.substr(0, slash));
  if (!base) return std::nullopt;
  if (slash == std::string::npos) return HostRange{*base};
  const unsigned width = text.find(':') == std::string::npos ? 32 : 128;
  unsigned bits = 0;
  if (base->is_lid() || !absl::SimpleAtoi(text.substr(slash + 1), &bits) || bits > width) {
    return std::nullopt;
  }
  return HostRange{*base, 128 - width + bits};
}

bool HostRange::contains(const Address& address) const {
  const auto agree = [](std::uint64_t a, std::uint64_t b, unsigned bits) {
    return bits == 0 || (a ^ b) >> (64 - bits) == 0;
  };
  const unsigned high_bits = std::min(prefix_bits, 64U);
  return agree(base.high(), address.high(), high_bits) &&
         agree(base.low(), address.low(), prefix_bits - high_bits);
}

bool any_contains(std::span<const HostRange> ranges, const Address& address) {
  return std::any_of(ranges.begin(), ranges.end(),
                     [&](const HostRange& range) { return range.contains(address); });
}

}  // namespace rdmascope
