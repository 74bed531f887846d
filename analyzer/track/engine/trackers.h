#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "track/census.h"
#include "track/clock.h"
#include "track/counted/counted_traffic.h"
#include "track/engine/shard.h"
#include "track/iwarp/iwarp_tracker.h"
#include "track/link/link_tracker.h"
#include "track/subnet/subnet_tracker.h"

namespace rdmascope {

/// Turns packets, in file order, into events. It keeps the clock, and sends each packet to the
/// trackers that it concerns.
class Trackers {
 public:
  /// `notes` may be null.
  Trackers(const FabricOptions& fabric, bool check_crcs, FrameLog* notes);

  /// `likely` is a guess at the packet's flow, which saves a search if it is right.
  Observation feed(const Packet& packet, Flow* likely = nullptr);
  /// Runs the timers that are due. feed() does so too, with its packet's time.
  [[gnu::noinline]] void advance_to(Nanos now);

  /// Emits the progress that is not yet due.
  void report_progress();
  /// Tells `sink` what is still open, as it would end if no packet followed.
  void describe_open(EventSink& sink);
  /// The facts that are running sums, and not folded from events.
  Facts describe();
  /// Starts those sums again.
  void start_window();
  /// Ends all that is open. No packet may follow.
  void finish();
  /// After finish(), gives back most of the memory. Only the accessors may follow.
  void free_shards();

  TrackerOutput& output() { return output_; }
  LinkTracker& link() { return link_; }
  const IwarpTracker& iwarp() const { return iwarp_; }
  const SubnetTracker& subnet() const { return subnet_; }
  Shard& shard(std::size_t index) const { return *shards_[index]; }
  /// Changes whenever a guess may have become a dangling pointer.
  std::uint64_t flows_freed() const { return output_.flows_freed; }

 private:
  [[gnu::noinline]] Observation on_other(const Packet& packet);
  [[gnu::noinline]] void take_note(const Packet& packet, const Observation& seen);

  TrackerOutput output_;
  PacketClock clock_;
  CensusTaker census_{output_};
  LinkTracker link_;
  IwarpTracker iwarp_;
  SubnetTracker subnet_{output_};
  CountedTraffic counted_{output_};
  std::optional<Arena> arena_{std::in_place};
  std::array<std::unique_ptr<Shard>, shard_count> shards_;
};

}  // namespace rdmascope
