#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <tuple>

#include "model/subnet/subnet_model.h"
#include "track/subnet/has_room.h"

namespace rdmascope {

/// What is remembered of a request until its response.
struct MadRequest {
  Moment moment;
  Method method = Method::get;
  /// A directed SMP that started beyond the tap's far end.
  bool inbound = false;
  /// Of a PortInfo Set.
  PortState state = PortState::unknown;
  /// Of a PathRecord query.
  Lid path_dlid = 0;
};

/// Matches responses to requests, and counts both.
class Transactions {
 public:
  Transactions(SubnetModel& model, TrackerOutput& output) : model_{model}, output_{output} {}

  /// Returns whether it repeats a request that is still unanswered.
  bool on_request(const Datagram& datagram, const MadRequest& request);
  std::optional<MadRequest> on_response(const Datagram& datagram);
  /// A packet that is neither.
  void on_other(const Datagram& datagram);

 private:
  /// The transaction ID; the class, attribute and requester; the directed route.
  using Key = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;

  static Key key_of(const Datagram& datagram);
  template <typename Count>
  void count(const Datagram& datagram, Count add);

  SubnetModel& model_;
  TrackerOutput& output_;
  /// When `recent_` fills it replaces `older_`, whose requests are long past their timeouts.
  absl::flat_hash_map<Key, MadRequest> recent_;
  absl::flat_hash_map<Key, MadRequest> older_;
};

}  // namespace rdmascope
