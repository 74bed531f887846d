#pragma once

#include <string>
#include <vector>

#include "model/facts.h"
#include "model/finding.h"
#include "model/subnet/subnet_model.h"

namespace rdmascope {

/// What the capture shows of the subnet manager while some traffic was stalled.
struct ManagerConduct {
  /// The last update that changed, or may have changed, a route to either host.
  const TableUpdate* update = nullptr;
  std::vector<TableChange> changes;
  /// It changed tables, but no route to these hosts.
  bool rerouted_others = false;
  /// The capture is of its link, so a write would have shown.
  bool in_sight = false;
  bool lost = false;
  const LinkOutage* link_returned = nullptr;

  void add_to(Json& evidence) const;
};

/// What the manager did for the hosts of a finding, during its span.
ManagerConduct conduct_during(const Facts& facts, const Finding& stalled);
/// "rewrote the forwarding tables within 2 ms of the trap: ...". The conduct must have an update.
std::string rewrite_text(const SubnetModel& model, const ManagerConduct& conduct);
/// "The subnet manager rewrote no table", or as much of that as the capture shows.
std::string silence_text(const ManagerConduct& conduct);

}  // namespace rdmascope
