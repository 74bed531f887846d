#pragma once

#include <map>
#include <vector>

#include "model/subnet/subnet_model.h"
#include "track/subnet/has_room.h"

namespace rdmascope {

/// What a response with a LID in it answers.
enum class LidSource : std::uint8_t { get, set, uncaptured_request };

/// Keeps who holds which LID, and notices LIDs that are shared or that no port may have.
class LidRegistry {
 public:
  LidRegistry(SubnetModel& model, TrackerOutput& output) : model_{model}, output_{output} {}

  /// The port has shown that it holds `lids`.
  /// Returns whether they are new.
  bool record(PortRef ref, LidRange lids, LidSource source, Moment moment);
  /// Moves or drops a port's LIDs because our picture was wrong, which is no event.
  void correct(PortRef ref, LidRange lids);
  /// The manager has asked the port to take another LID. Its answer may go uncaptured.
  void on_renumbering(PortRef ref, Moment moment);
  /// Drops conflicts whose earlier holder has turned out to be out of reach.
  void forget_absent_holders();
  /// Drops conflicts that are only a renumbering in the middle of which the capture ends.
  void finish(Moment end);

 private:
  void open_conflicts(PortRef ref, LidSource source, Moment moment);
  void update_conflicts(PortRef ref, LidSource source, Moment moment);
  void update_validity(PortRef ref, Moment moment);

  SubnetModel& model_;
  TrackerOutput& output_;
  std::map<PortRef, Moment> last_report_;
  /// Indexes into the model's lists, of what has not ended.
  std::multimap<PortRef, std::size_t> open_conflicts_;
  std::map<PortRef, std::size_t> open_bad_lids_;
};

}  // namespace rdmascope
