// sFlow version 5 (sflow.org), with its extensions for dropped packets and PFC. All is in
// big-endian words; a sample or a record is a tag, a length and a body, so unknown ones can be
// passed over.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "wire/packet.h"

namespace rdmascope::sflow {

/// A port that the switch does not know, or its own processor.
inline constexpr std::uint32_t no_port = 0;

enum PfcCounter : std::uint8_t {
  pfc_requests,
  pfc_indications,
  pfc_pause_us,
  pfc_storms,
  pfc_storms_restored,
  pfc_counter_count
};
/// A counter that the switch does not keep is empty.
using PfcCounters = std::array<std::optional<std::uint32_t>, pfc_counter_count>;

struct Sample {
  /// The values of `rdma.sflow.sample.kind`.
  enum class Kind : std::uint8_t { other, packet, counters, discard };
  Kind kind = Kind::other;
  /// Its place in the frame.
  std::uint32_t offset = 0;
  std::uint32_t length = 0;
  std::uint32_t sequence = 0;
  /// The port that was watched. Ports are SNMP ifIndex values.
  std::uint32_t source = 0;
  /// One packet in so many is sampled; 1 for a discard.
  std::uint32_t rate = 1;
  /// A running count of the samples or notices that the switch had no means to send.
  std::uint32_t lost = 0;
  std::uint32_t input = no_port;
  std::uint32_t output = no_port;
  /// Set if the switch dropped the packet.
  std::optional<std::uint32_t> drop_reason;
  std::optional<std::uint32_t> queue;
  /// The packet's first bytes, decoded. Its offsets are those of the datagram's frame.
  std::optional<Packet> packet;
  /// With the FCS, as the switch states it.
  std::uint32_t frame_length = 0;
  std::optional<PfcCounters> pfc;
  /// Not yet printable.
  std::string_view port_name;
  std::string_view host_name;

  bool is_of_rdma() const {
    return packet && (packet->carrier != Carrier::none || packet->kind == PacketKind::uet);
  }
};

/// Takes words from the front of some bytes. Past their end it gives zeros, and has failed.
class Words {
 public:
  explicit Words(Bytes bytes) : rest_{bytes} {}

  std::uint32_t word();
  Bytes bytes(std::size_t count);
  /// A length, and that many bytes padded to a word.
  Bytes run();
  Bytes rest() const { return rest_; }
  bool failed() const { return failed_; }

 private:
  Bytes rest_;
  bool failed_ = false;
};

/// The samples of a packet of PacketKind::sflow.
class Datagram {
 public:
  explicit Datagram(const Packet& packet);

  /// Empty at the end, or where the rest is cut off or malformed.
  std::optional<Sample> next();
  /// Samples that it announces and next() has not given.
  std::uint32_t unread() const { return unread_; }

  /// The switch: its own word for its address, or else the datagram's sender.
  Address agent;
  std::uint32_t sub_agent = 0;
  std::uint32_t sequence = 0;

 private:
  void read_record(std::uint32_t tag, Words record, Sample& sample) const;
  void read_header_record(Words record, Sample& sample) const;

  const Packet& packet_;
  Words words_;
  std::uint32_t unread_ = 0;
};

struct RdmaSamples {
  std::uint32_t passed = 0;
  std::uint32_t dropped = 0;
};
RdmaSamples count_rdma_samples(const Packet& packet);

}  // namespace rdmascope::sflow
