#pragma once

#include <compare>
#include <cstdint>

namespace rdmascope {

/// A header that we do not look into, and that may have RDMA inside.
struct Wrapping {
  enum class Field : std::uint8_t {
    ethertype,
    ip_protocol,
    udp_port,
    // These have no value.
    fragment,
    cut,
    link_type,
  };
  Field field = Field::ethertype;
  std::uint16_t value = 0;

  friend auto operator<=>(const Wrapping&, const Wrapping&) = default;
};

}  // namespace rdmascope
