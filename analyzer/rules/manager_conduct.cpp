#include "rules/manager_conduct.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "rules/subnet_wording.h"

namespace rdmascope {
namespace {

bool meets(const Span& stall, Moment first, Moment last) {
  return first.frame <= stall.last.frame && last.frame >= stall.first.frame;
}

}  // namespace

void ManagerConduct::add_to(Json& evidence) const {
  evidence["manager_in_sight"] = in_sight || lost;
  if (update != nullptr) evidence["reroute_frame"] = update->span.first.frame;
}

ManagerConduct conduct_during(const Facts& facts, const Finding& stalled) {
  ManagerConduct conduct;
  if (!facts.subnet.model) return conduct;
  const SubnetModel& model = *facts.subnet.model;
  const Span& stall = stalled.span;
  const auto is_ours = [&](Lid lid) {
    return std::find(stalled.hosts.begin(), stalled.hosts.end(), Address::lid(lid)) !=
           stalled.hosts.end();
  };
  for (const TableUpdate& update : model.table_updates) {
    conduct.in_sight |= update.writes != 0;
    if (!meets(stall, update.span.first, update.span.last)) continue;
    std::vector<TableChange> changes = changes_of(model, update);
    std::erase_if(changes, [&](const TableChange& change) {
      return !is_ours(change.lid) || change.frame > stall.last.frame;
    });
    if (changes.empty() && update.blind_writes == 0) {
      conduct.rerouted_others |= update.change_count != 0;
      continue;
    }
    conduct.update = &update;
    conduct.changes.insert(conduct.changes.end(), changes.begin(), changes.end());
  }
  conduct.in_sight |= model.sweep_period != 0;
  conduct.lost = std::any_of(
      model.manager_losses.begin(), model.manager_losses.end(),
      [&](const ManagerLoss& loss) { return meets(stall, loss.last_heard, loss.until); });
  for (const LinkOutage& outage : model.link_outages) {
    if (outage.up.frame != 0 && meets(stall, outage.up, outage.up)) conduct.link_returned = &outage;
  }
  return conduct;
}

std::string rewrite_text(const SubnetModel& model, const ManagerConduct& conduct) {
  const TableUpdate& update = *conduct.update;
  std::string text = "rewrote the forwarding tables";
  if (update.trap.frame != 0)
    text += fmt::format(" within {} of the trap",
                        human_duration(Span{update.trap, update.span.last}.duration()));
  return conduct.changes.empty() ? text
                                 : text + ": " + changes_text(model.topology, conduct.changes);
}

std::string silence_text(const ManagerConduct& conduct) {
  if (conduct.lost) return "The subnet manager was gone and rewrote no table";
  if (conduct.rerouted_others) return "The subnet manager changed no route to these hosts";
  return conduct.in_sight ? "The subnet manager rewrote no table"
                          : "The capture shows no table being rewritten";
}

}  // namespace rdmascope
