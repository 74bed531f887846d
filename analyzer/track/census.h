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
    ++ledger_.totals.frames;
    ++census_.kinds[static_cast<int>(packet.kind)];
    if (packet.time < previous_time_) ++census_.backward_steps;
    previous_time_ = packet.time;
    if (census_.span.empty()) census_.span = {packet.moment(), packet.moment()};
    census_.span.first.time = std::min(census_.span.first.time, packet.time);
    census_.span.last = {packet.frame, std::max(census_.span.last.time, packet.time)};
  }

  /// A packet with a BTH that is not a copy.
  void on_rdma(const Packet& packet, StreamId stream) {
    Totals& totals = ledger_.totals;
    ++census_.carriers[static_cast<int>(packet.carrier)];
    census_.cut_packets += packet.cut ? 1 : 0;
    census_.mirrored_packets += packet.mirrored ? 1 : 0;
    totals.icrc_good += packet.icrc == CrcStatus::good ? 1 : 0;
    totals.icrc_unchecked += packet.icrc == CrcStatus::unverified ? 1 : 0;
    if (packet.damaged() || packet.defect != Defect::none || packet.headers_cut ||
        packet.recognised_by_content) {
      note_faults(packet, stream);
    }
  }

  void on_other(const Packet& packet);
  Census finish() { return std::move(census_); }

 private:
  void note_faults(const Packet& packet, StreamId stream);
  void note_bad_crc(const Packet& packet, StreamId stream);
  void note_icmp(const Packet& packet);

  Ledger& ledger_;
  Census census_;
  Nanos previous_time_ = 0;
  std::uint32_t repairs_tried_ = 0;
};

}  // namespace rdmascope
