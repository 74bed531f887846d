#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "base/workers.h"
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
  // These two, and the private ones that serve them, are in batches.cpp.
  /// The same for each packet in turn. `seen` has a place for each, or is null.
  void feed(std::span<const Packet> packets, const FlowHint* hints, Observation* seen);
  /// The same results again, but with the shards running side by side where they can.
  void feed(BatchPlans batches, Observation* seen, Workers& workers);
  /// Runs the timers that are due. feed() does so too, with its packet's time.
  [[gnu::noinline]] void advance_to(Nanos now);

  /// Emits the progress that is not yet due.
  void report_progress();
  /// Tells `sink` what is still open, as it would end if no packet followed.
  void describe_open(EventSink& sink);
  /// The facts that are running sums, and not folded from events.
  Facts describe() { return describe(/*frees_shards=*/false); }
  /// Starts those sums again.
  void start_window();
  /// Ends all that is open. No packet may follow.
  void finish();
  /// After finish(). Each shard makes room for its facts, and only the accessors may follow.
  Facts describe_and_free_shards() { return describe(/*frees_shards=*/true); }

  TrackerOutput& output() { return output_; }
  LinkTracker& link() { return link_; }
  const IwarpTracker& iwarp() const { return iwarp_; }
  const SubnetTracker& subnet() const { return subnet_; }

 private:
  [[gnu::noinline]] Observation on_other(const Packet& packet);
  [[gnu::noinline]] void take_note(const Packet& packet, const Observation& seen);
  Facts describe(bool frees_shards);
  bool can_run_apart(const BatchPlan& batch) const;
  void run_apart(BatchPlans batches, Observation* seen, Workers& workers);

  TrackerOutput output_;
  PacketClock clock_;
  CensusTaker census_{output_};
  LinkTracker link_;
  IwarpTracker iwarp_;
  SubnetTracker subnet_{output_};
  CountedTraffic counted_{output_};
  std::array<std::unique_ptr<Shard>, shard_count> shards_;
  std::vector<Upcoming> queue_;
};

}  // namespace rdmascope
