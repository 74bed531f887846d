// What kinds of frame a capture holds, and what is wrong with single packets.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "track/ledger.h"
#include "track/sightings.h"
#include "wire/packet.h"

namespace rdmascope {

using HostPair = std::pair<Address, Address>;

struct BadCrcs {
  Sightings icrc;
  Sightings vcrc;
  /// Of the first few, how many we tried to repair with another source port, and with what success.
  std::uint32_t repairs_tried = 0;
  std::uint32_t repairs_found = 0;
  std::uint16_t original_port = 0;
  std::vector<StreamId> streams;
};

struct Census {
  Span span;
  /// By PacketKind.
  std::array<std::uint64_t, 11> kinds{};
  /// RDMA packets by Carrier.
  std::array<std::uint64_t, 4> carriers{};
  std::uint64_t cut_packets = 0;
  /// Cut before the end of the transport headers.
  Sightings unreadable;
  std::uint64_t mirrored_packets = 0;
  std::uint64_t backward_steps = 0;
  /// By sender and receiver.
  std::map<HostPair, BadCrcs> bad_crcs;
  std::map<std::pair<Address, Defect>, Sightings> defects;
  /// RoCE recognised by content, by UDP port.
  std::map<std::uint16_t, Sightings> other_ports;
  /// When one host last sent another some IP other than RoCE.
  absl::flat_hash_map<HostPair, Moment> other_traffic;
  /// ICMP errors about RoCE packets, by the packet's sender and receiver.
  std::map<HostPair, std::pair<std::string, Moment>> icmp_errors;

  std::uint64_t count(PacketKind kind) const { return kinds[static_cast<int>(kind)]; }
};

class CensusTaker {
 public:
  explicit CensusTaker(Ledger& ledger) : ledger_{ledger} {}

  void on_frame(const Packet& packet) {
    ++census_.kinds[static_cast<int>(packet.kind)];
    Span& span = census_.span;
    if (packet.time < span.last.time || span.empty() || stepped_back_) [[unlikely]] {
      note_odd_time(packet);
    } else {
      span.last = packet.moment();
    }
  }

  /// A packet with a BTH that is not a copy.
  void on_rdma(const Packet& packet, StreamId stream) {
    on_ordinary(packet);
    if (packet.damaged() || packet.defect != Defect::none || packet.headers_cut ||
        packet.recognised_by_content) {
      note_faults(packet, stream);
    }
  }

  /// All that on_rdma() does for a packet that is_ordinary().
  void on_ordinary(const Packet& packet) {
    ++tallies_[static_cast<int>(packet.carrier)][static_cast<int>(packet.icrc)][packet.cut ? 1 : 0];
    if (packet.mirrored) ++census_.mirrored_packets;
  }

  void on_other(const Packet& packet);
  Census finish();

 private:
  [[gnu::noinline]] void note_odd_time(const Packet& packet);
  [[gnu::noinline]] void note_faults(const Packet& packet, StreamId stream);
  void note_bad_crc(const Packet& packet, StreamId stream);
  void note_icmp(const Packet& packet);

  Ledger& ledger_;
  Census census_;
  /// RDMA packets by Carrier, by the CrcStatus of their ICRC, and whole or cut.
  std::uint64_t tallies_[4][4][2] = {};
  /// Set while the latest frame is earlier than some frame before it.
  std::optional<Nanos> stepped_back_;
  std::uint32_t repairs_tried_ = 0;
};

}  // namespace rdmascope
