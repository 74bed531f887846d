#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "model/census.h"
#include "track/tracker_output.h"

namespace rdmascope {

/// Counts packets with a BTH that are not copies. Each shard has its own.
class RdmaTally {
 public:
  void add(const Packet& packet) {
    ++counts_[static_cast<int>(packet.carrier)][static_cast<int>(packet.icrc)][packet.cut ? 1 : 0];
    if (packet.mirrored) ++mirrored_;
  }
  void add_to(Census& census, Totals& totals) const;

 private:
  /// By Carrier, by the CrcStatus of the ICRC, and whole or cut.
  std::uint64_t counts_[4][4][2] = {};
  std::uint64_t mirrored_ = 0;
};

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

  /// The same for packets of one kind whose times never step back, without reading them all.
  void on_frames_in_order(std::span<const Packet> packets);

  /// Whether note_faults() has anything to note of a packet with a BTH.
  static bool has_faults(const Packet& packet) {
    return packet.damaged() || packet.defect != Defect::none || packet.headers_cut ||
           packet.recognised_by_content;
  }
  /// The packet is not a copy.
  [[gnu::noinline]] void note_faults(const Packet& packet, StreamId stream);

  void on_other(const Packet& packet);
  const Span& span() const { return census_.span; }
  /// Also completes `totals`.
  Census describe(Totals& totals) const;
  void start_window();

 private:
  [[gnu::noinline]] void note_odd_time(const Packet& packet);
  void note_bad_crc(const Packet& packet, StreamId stream);
  void note_wrapping(const Packet& packet);
  void note_icmp(const Packet& packet);
  void note_neighbours(const Packet& packet);

  TrackerOutput& output_;
  Census census_;
  /// Set while the latest frame is earlier than some frame before it.
  std::optional<Nanos> stepped_back_;
  std::uint32_t repairs_tried_ = 0;
};

}  // namespace rdmascope
