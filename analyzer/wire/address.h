#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/bytes.h"

namespace rdmascope {

/// An IP address, a GID or a LID. IPv4 takes its GID form, ::ffff:a.b.c.d, so that a host is the
/// same host over RoCEv1 and RoCEv2.
class Address {
 public:
  constexpr Address() = default;
  static constexpr Address ipv4(std::uint32_t value) { return {0, mapped_prefix | value}; }
  static Address gid(const std::uint8_t* bytes) { return {load_be64(bytes), load_be64(bytes + 8)}; }
  static constexpr Address lid(std::uint16_t value) { return {lid_prefix, value}; }
  /// Reads what text() writes.
  static std::optional<Address> parse(const std::string& text);

  constexpr bool is_set() const { return high_ != 0 || low_ != 0; }
  constexpr bool is_ipv4() const { return high_ == 0 && low_ >> 32 == 0xffff; }
  constexpr bool is_lid() const { return high_ == lid_prefix; }
  constexpr bool is_link_local() const {
    return high_ >> 54 == 0x3fa || (is_ipv4() && (low_ >> 16 & 0xffff) == 0xa9fe);
  }
  constexpr std::uint16_t lid() const { return static_cast<std::uint16_t>(low_); }
  constexpr std::uint64_t high() const { return high_; }
  constexpr std::uint64_t low() const { return low_; }
  /// "192.0.2.1", "2001:db8::1" or "lid:6".
  std::string text() const;

  friend constexpr auto operator<=>(const Address&, const Address&) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Address& address) {
    return Hash::combine(std::move(hash), address.high_, address.low_);
  }

 private:
  static constexpr std::uint64_t mapped_prefix = 0xffff'0000'0000;
  /// 100::/64 is IPv6's discard prefix, so no real host collides with a LID.
  static constexpr std::uint64_t lid_prefix = 0x0100'0000'0000'0000;

  constexpr Address(std::uint64_t high, std::uint64_t low) : high_{high}, low_{low} {}

  std::uint64_t high_ = 0;
  std::uint64_t low_ = 0;
};

/// An Ethernet address in the low 48 bits.
using Mac = std::uint64_t;

inline Mac load_mac(const std::uint8_t* bytes) {
  return Mac{load_be16(bytes)} << 32 | load_be32(bytes + 2);
}
std::string mac_text(Mac mac);
/// 16 bytes in IPv6 notation, whatever they hold.
std::string gid_text(const std::uint8_t* bytes);

}  // namespace rdmascope
