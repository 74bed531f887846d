#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "capture/capture_info.h"
#include "track/link/pause_record.h"
#include "track/tracker_output.h"

namespace rdmascope {

/// Runs the timers that PFC and PAUSE frames set, and counts the traffic that passes meanwhile.
class PauseTracker {
 public:
  PauseTracker(TrackerOutput& output, std::uint64_t link_speed)
      : output_{output}, given_speed_{link_speed} {}

  void set_interfaces(const std::vector<CaptureInterface>& interfaces);
  /// From the options or the capture; 0 bits a second if neither says.
  LinkSpeed stated_speed(std::uint16_t interface) const;
  void on_pause(const Packet& packet);
  /// Lets the timers that have run out by `now` end their pauses.
  void advance_to(Nanos now);
  /// Wanted for each packet before attentive_until().
  void on_traffic(const Packet& packet, const ClassTraffic& traffic, std::uint8_t priority);
  /// A rate that some flow sustained, in bits a second.
  void note_rate(double rate) { peak_rate_ = std::max(peak_rate_, rate); }

  double peak_rate() const { return peak_rate_; }
  Nanos attentive_until() const { return attentive_until_; }
  /// A gap before `packet` that starts earlier than this may be the work of a pause, whatever the
  /// speed.
  Nanos held_until(const Packet& packet, std::uint8_t priority) const;

  /// `classes` is by id.
  std::vector<Pauses> describe(std::span<const ClassTraffic> classes, const Span& capture) const {
    return settle_pauses(records_, late_, classes, peak_rate_, capture);
  }
  /// Forgets the counts so far. A pause that is under way goes on.
  void start_window();

 private:
  /// Bytes towards one MAC since `start`.
  struct Window {
    Nanos start = 0;
    std::uint64_t bytes = 0;
  };

  /// By priority.
  using HoldTimes = std::array<Nanos, all_priorities>;
  /// A MAC that sends pauses.
  struct Pauser {
    std::vector<std::uint32_t> records;
    HoldTimes held_until{};
    /// Traffic is sent to it, so its pauses concern that traffic and no other link's.
    bool addressed = false;
  };

  PauseRecord* record_of(const Packet& packet, std::uint8_t priority);
  void announce_ended(PauseRecord& record);
  /// The packet stands for `weight` of its class.
  void count_late(PauseRecord& record, const Packet& packet, const ClassTraffic& traffic,
                  LateOfClass& tallies, std::uint32_t weight = 1);
  void give_up_on_most();
  void measure(const Packet& packet, const ClassTraffic& traffic);

  TrackerOutput& output_;
  std::uint64_t given_speed_;
  std::vector<std::uint64_t> interface_speeds_;
  std::vector<PauseRecord> records_;
  absl::flat_hash_map<std::tuple<std::uint16_t, Mac, std::uint8_t>, std::uint32_t> index_;
  absl::flat_hash_map<Mac, Pauser> pausers_;
  /// By priority, the records of pausers that no traffic addresses, whose timers may be running.
  std::array<std::vector<std::uint32_t>, all_priorities + 1> running_;
  /// By those same pausers.
  HoldTimes held_until_{};
  Nanos attentive_until_ = -1;
  LateTallies late_;
  std::size_t late_senders_ = 0;
  bool crowded_ = false;
  bool speed_unknown_ = false;
  absl::flat_hash_map<std::pair<std::uint16_t, Mac>, Window> windows_;
  double peak_rate_ = 0;
};

}  // namespace rdmascope
