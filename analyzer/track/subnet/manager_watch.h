#pragma once

#include <optional>

#include "model/subnet/subnet_model.h"
#include "track/subnet/has_room.h"

namespace rdmascope {

/// Follows the subnet managers: who is master, whether it still sweeps and answers, and who
/// follows it.
class ManagerWatch {
 public:
  ManagerWatch(SubnetModel& model, TrackerOutput& output) : model_{model}, output_{output} {}

  /// An SMP request that is not SMInfo, and that started on this side of the tap.
  void on_sweep_request(const Datagram& request);
  /// An SMInfo poll, SA query or trap. `lid` is the addressee's, or 0.
  void on_question(const Datagram& request, Lid lid, bool is_repeat);
  /// An SA response or a TrapRepress, which only the master sends.
  void on_service(Lid lid, Moment moment);
  /// `sender` has what is known of the manager that answered.
  void on_sm_info(const Datagram& response, Manager sender);
  /// An SMInfo Set, in which the master asks another to take over.
  void on_handover_offer(const Datagram& request, bool from_local);
  /// A manager has written its LID into a port.
  void on_claim(Lid lid, bool local, Moment moment);
  /// A port has named its master. `changed` says that it named another before.
  void on_port_names(Lid lid, bool changed, Moment moment);
  void finish(Moment end);

 private:
  /// Requests that follow each other closely.
  struct Round {
    Sweep sweep;
    bool discovers = false;
    bool polls_switches = false;
  };

  std::optional<ManagerId> find_or_add(const Manager& known, Moment moment);
  void set_state(ManagerId id, ManagerState state, Moment moment);
  void crown(ManagerId id, Moment moment);
  void hear(ManagerId id, Moment moment);
  void close_round();
  /// Notes a loss if the master's silence up to `moment` amounts to one.
  bool end_silence(Moment moment, std::optional<ManagerId> successor);

  SubnetModel& model_;
  TrackerOutput& output_;
  Round round_;
  Moment last_round_;
  Nanos last_interval_ = 0;
  /// The master's last sign of life, and whether its light sweeps were running then.
  Moment last_sign_;
  bool sweeping_ = false;
  Moment offered_;

  /// Since `last_sign_`.
  Sightings unanswered_;
  std::uint64_t repeats_ = 0;
  /// Directed polls from before any master was known.
  Sightings stray_polls_;
  Lid asked_lid_ = 0;
  /// The route on which the master answers polls.
  std::string master_route_;
};

}  // namespace rdmascope
