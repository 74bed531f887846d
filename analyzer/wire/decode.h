#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "capture/frame.h"
#include "wire/packet.h"

namespace rdmascope {

inline constexpr std::uint16_t roce_port = 4791;
/// Tunnels and VLAN tags are followed this deep.
inline constexpr int most_wrappers = 16;

struct DecodeOptions {
  /// UDP ports, besides 4791, that carry RoCEv2.
  std::vector<std::uint16_t> roce_ports;
  bool check_crcs = true;
};

/// Overwrites `result`. Reads no byte outside the frame, whatever it holds.
void decode(const Frame& frame, const DecodeOptions& options, Packet& result) noexcept;
/// The same for many frames, and faster. `results` has room for them all.
void decode(std::span<const Frame> frames, const DecodeOptions& options, Packet* results) noexcept;

inline Packet decode(const Frame& frame, const DecodeOptions& options = {}) noexcept {
  Packet packet;
  decode(frame, options, packet);
  return packet;
}

}  // namespace rdmascope
