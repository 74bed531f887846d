#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "capture/capture_info.h"
#include "track/ledger.h"
#include "track/link/pause_record.h"

namespace rdmascope {

/// Runs the timers that PFC and PAUSE frames set, and counts the traffic that passes meanwhile.
class PauseTracker {
 public:
  PauseTracker(Ledger& ledger, std::uint64_t link_speed)
      : ledger_{ledger}, given_speed_{link_speed} {
    held_until_.fill(-1);
  }

  void set_interfaces(const std::vector<CaptureInterface>& interfaces);
  /// From the options or the capture; 0 bits a second if neither says.
  LinkSpeed stated_speed(std::uint16_t interface) const;
  void on_pause(const Packet& packet);
  /// Wanted for each packet before attentive_until().
  void on_traffic(const Packet& packet, ClassId id, const ClassTraffic& lane,
                  std::uint8_t priority);
  /// A rate that some flow sustained, in bits a second.
  void note_rate(double rate) { peak_rate_ = std::max(peak_rate_, rate); }

  Nanos attentive_until() const { return attentive_until_; }
  /// A gap in traffic that starts before this may be the work of a pause, whatever the speed.
  Nanos held_until(std::uint8_t priority) const { return held_until_[priority]; }

  std::vector<Pauses> finish(std::span<const ClassTraffic> lanes, const Span& capture) {
    return settle_pauses(records_, lanes, peak_rate_, capture);
  }

 private:
  /// Bytes towards one MAC since `start`.
  struct Window {
    Nanos start = 0;
    std::uint64_t bytes = 0;
  };

  PauseRecord* record_of(const Packet& packet, std::uint8_t priority);
  void count_late(PauseRecord& record, const Packet& packet, ClassId id);
  void measure(const Packet& packet, const ClassTraffic& lane);

  Ledger& ledger_;
  std::uint64_t given_speed_;
  std::vector<std::uint64_t> interface_speeds_;
  std::vector<PauseRecord> records_;
  absl::flat_hash_map<std::tuple<std::uint16_t, Mac, std::uint8_t>, std::uint32_t> index_;
  /// By priority, the records whose timers may be running.
  std::array<std::vector<std::uint32_t>, all_priorities + 1> running_;
  std::array<Nanos, all_priorities> held_until_{};
  Nanos attentive_until_ = -1;
  std::size_t late_lanes_ = 0;
  bool speed_unknown_ = false;
  absl::flat_hash_map<std::pair<std::uint16_t, Mac>, Window> windows_;
  double peak_rate_ = 0;
};

}  // namespace rdmascope
