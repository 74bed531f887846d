#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "model/transport_facts.h"
#include "wire/packet.h"

namespace rdmascope {

/// The header fields that hint at the path that a stream takes.
struct Route {
  std::uint16_t src_port = 0;
  std::uint8_t request_ttl = 0;
  std::uint8_t response_ttl = 0;
  bool src_port_varies = false;

  bool fits_request(const Packet& packet) const {
    return packet.src_port == src_port && packet.ttl == request_ttl;
  }

  std::optional<PathChange> follow_request(const Packet& packet) {
    std::optional<PathChange> change = follow_ttl(request_ttl, packet);
    if (packet.src_port == src_port) return change;
    // A sender that sprays changes its port all the time.
    if (!change && !src_port_varies)
      change = {PathChange::Field::src_port, src_port, packet.src_port};
    src_port = packet.src_port;
    src_port_varies = true;
    return change;
  }
  std::optional<PathChange> follow_response(const Packet& packet) {
    return follow_ttl(response_ttl, packet);
  }

 private:
  static std::optional<PathChange> follow_ttl(std::uint8_t& known, const Packet& packet) {
    const std::uint8_t before = std::exchange(known, packet.ttl);
    if (before == 0 || before == packet.ttl) return std::nullopt;
    return PathChange{PathChange::Field::ttl, before, packet.ttl};
  }
};

}  // namespace rdmascope
