// As much of TCP as iWARP needs (RFC 9293; options of RFC 2018, 2883 and 7323).
#pragma once

#include <cstdint>
#include <optional>

#include "wire/packet.h"

namespace rdmascope {

struct SequenceRange {
  std::uint32_t begin;
  std::uint32_t end;
};

/// A view of the header of a packet of kind `tcp`.
class TcpHeader {
 public:
  explicit TcpHeader(const Packet& packet)
      : bytes_{packet.data + packet.transport_at,
               std::min<std::uint32_t>(packet.payload_at, packet.captured_length) -
                   packet.transport_at} {}

  std::uint32_t sequence() const { return load_be32(&bytes_[4]); }
  std::uint32_t acknowledged() const { return load_be32(&bytes_[8]); }
  bool fin() const { return (bytes_[13] & 0x01) != 0; }
  bool syn() const { return (bytes_[13] & 0x02) != 0; }
  bool reset() const { return (bytes_[13] & 0x04) != 0; }
  bool has_ack() const { return (bytes_[13] & 0x10) != 0; }
  std::uint16_t window() const { return load_be16(&bytes_[14]); }

  /// The sender's clock, from the timestamp option.
  std::optional<std::uint32_t> clock() const;
  /// Bytes that the sender of this header says it has received twice (D-SACK).
  std::optional<SequenceRange> received_twice() const;

 private:
  Bytes option(std::uint8_t kind) const;

  Bytes bytes_;
};

}  // namespace rdmascope
