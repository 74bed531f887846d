#pragma once

#include <map>

#include "model/subnet/subnet_model.h"
#include "track/subnet/has_room.h"

namespace rdmascope {

/// Follows links down and up, and ties each change to the trap that announced it.
class LinkWatch {
 public:
  LinkWatch(SubnetModel& model, TrackerOutput& output) : model_{model}, output_{output} {}

  void on_trap(Lid switch_lid, Moment moment);
  /// `asked` is the state in the Set that this answers, if it answers one. Both of these return
  /// whether a link changed.
  bool on_port_state(PortRef ref, PortState state, std::optional<PortState> asked, Moment moment);
  /// A directed SMP has come back through the port.
  bool on_crossing(PortRef ref, Moment moment);

 private:
  LinkTrap* recent_trap(PortRef ref, Moment moment);
  /// Returns the earliest trap from either end that still awaited an explanation.
  Moment explain_traps(PortRef ref, Moment moment);
  void set_down_since(PortRef ref, FrameNumber frame);
  void add_outage(LinkOutage outage);

  SubnetModel& model_;
  TrackerOutput& output_;
  /// Indexes into the model's lists.
  std::map<Lid, std::size_t> latest_trap_;
  std::map<PortRef, std::size_t> open_outages_;
};

}  // namespace rdmascope
