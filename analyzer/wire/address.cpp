#include "wire/address.h"

#include <absl/strings/numbers.h>
#include <arpa/inet.h>
#include <fmt/format.h>

#include <array>

namespace rdmascope {

std::optional<Address> Address::parse(const std::string& text) {
  std::array<std::uint8_t, 16> bytes{};
  if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) return ipv4(load_be32(bytes.data()));
  if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return gid(bytes.data());
  std::uint32_t value = 0;
  if (text.starts_with("lid:") && absl::SimpleAtoi(text.substr(4), &value) && value <= 0xffff) {
    return lid(value);
  }
  return std::nullopt;
}

std::string Address::text() const {
  if (is_lid()) return fmt::format("lid:{}", lid());
  if (is_ipv4()) {
    return fmt::format("{}.{}.{}.{}", low_ >> 24 & 0xff, low_ >> 16 & 0xff, low_ >> 8 & 0xff,
                       low_ & 0xff);
  }
  const std::array words{__builtin_bswap64(high_), __builtin_bswap64(low_)};
  return gid_text(reinterpret_cast<const std::uint8_t*>(words.data()));
}

std::string mac_text(Mac mac) {
  return fmt::format("{:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}", mac >> 40 & 0xff,
                     mac >> 32 & 0xff, mac >> 24 & 0xff, mac >> 16 & 0xff, mac >> 8 & 0xff,
                     mac & 0xff);
}

std::string gid_text(const std::uint8_t* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, bytes, text.data(), text.size());
}

}  // namespace rdmascope
