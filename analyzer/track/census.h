#pragma once

#include <cstdint>
#include <optional>

#include "model/census.h"
#include "track/tracker_output.h"

namespace rdmascope {

class CensusTaker {
 public:
  explicit CensusTaker(TrackerOutput& output) : output_{output} {}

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
    ++tallies_[static_cast<int>(packet.carrier)][static_cast<int>(packet.icrc)][packet.cut ? 1 : 0];
    if (packet.mirrored) ++census_.mirrored_packets;
    if (packet.damaged() || packet.defect != Defect::none || packet.headers_cut ||
        packet.recognised_by_content) [[unlikely]] {
      note_faults(packet, stream);
    }
  }

  void on_other(const Packet& packet);
  const Span& span() const { return census_.span; }
  /// Also completes `totals`.
  Census describe(Totals& totals) const;
  void start_window();

 private:
  [[gnu::noinline]] void note_odd_time(const Packet& packet);
  [[gnu::noinline]] void note_faults(const Packet& packet, StreamId stream);
  void note_bad_crc(const Packet& packet, StreamId stream);
  void note_wrapping(const Packet& packet);
  void note_icmp(const Packet& packet);
  void note_neighbours(const Packet& packet);

  TrackerOutput& output_;
  Census census_;
  /// RDMA packets by Carrier, by the CrcStatus of their ICRC, and whole or cut.
  std::uint64_t tallies_[4][4][2] = {};
  /// Set while the latest frame is earlier than some frame before it.
  std::optional<Nanos> stepped_back_;
  std::uint32_t repairs_tried_ = 0;
};

}  // namespace rdmascope
