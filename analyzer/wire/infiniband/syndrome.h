// The AETH syndrome (IBTA volume 1, 9.7.5 to 9.7.7), and the transport's coded times.
#pragma once

#include <cstdint>

#include "base/time.h"
#include "wire/field.h"

namespace rdmascope {

inline constexpr ValueName syndrome_kind_names[] = {{0, "ACK"}, {1, "RNR NAK"}, {3, "NAK"}};
inline constexpr ValueName nak_code_names[] = {{0, "PSN sequence error"},
                                               {1, "invalid request"},
                                               {2, "remote access error"},
                                               {3, "remote operational error"},
                                               {4, "invalid RD request"}};

struct Syndrome {
  std::uint8_t value;

  constexpr bool is_ack() const { return value < 0x20; }
  constexpr bool is_rnr() const { return value >= 0x20 && value < 0x40; }
  constexpr bool is_sequence_nak() const { return value == 0x60; }
  constexpr bool is_fatal() const { return value > 0x60 && value <= 0x64; }
  constexpr bool is_reserved() const { return value >= 0x40 && (value < 0x60 || value > 0x64); }
  constexpr std::uint8_t code() const { return value & 0x1f; }

  /// The least time that an RNR NAK asks the requester to wait.
  constexpr Nanos rnr_wait() const {
    // From code 2 on, the waits run 20, 30, 40, 60, 80, 120... µs; 0 stands for 32.
    const int step = code() == 0 ? 32 : code();
    if (step == 1) return 10 * microsecond;
    return (Nanos{step % 2 == 0 ? 10 : 15} << step / 2) * microsecond;
  }
};

/// ACK and CM timeouts are given as an exponent.
constexpr Nanos timeout_of_exponent(int exponent) { return Nanos{4096} << exponent; }

}  // namespace rdmascope
