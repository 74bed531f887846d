#include "report/subnet/timeline.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "rules/subnet_wording.h"
#include "wire/management/notice.h"

namespace rdmascope {
namespace {

class TimelineWriter {
 public:
  explicit TimelineWriter(const SubnetModel& model) : model_{model}, topology_{model.topology} {}

  std::vector<SubnetEvent> write() {
    add_traps();
    add_links();
    add_lids();
    add_tables();
    add_managers();
    std::stable_sort(
        events_.begin(), events_.end(),
        [](const SubnetEvent& a, const SubnetEvent& b) { return a.moment.frame < b.moment.frame; });
    return std::move(events_);
  }

 private:
  void add(Moment moment, std::string_view kind, std::string text) {
    if (moment.frame != 0) events_.push_back({moment, kind, std::move(text)});
  }

  void add_trap(Lid issuer, std::uint16_t number, const Sightings& traps) {
    const std::string_view name = name_of(notice::trap_names, number);
    add(traps.span.first, "trap",
        fmt::format("{} sent trap {}{}{}{}", label_of_lid(topology_, issuer), number,
                    name.empty() ? "" : ": ", name,
                    traps.count > 1 ? fmt::format(" ({} times)", grouped(traps.count)) : ""));
  }

  void add_traps() {
    for (const LinkTrap& trap : model_.link_traps)
      add_trap(trap.lid, notice::link_state_change, trap.traps);
    for (const auto& [trap, sightings] : model_.other_traps)
      add_trap(trap.issuer, trap.number, sightings);
  }

  void add_links() {
    for (const LinkOutage& outage : model_.link_outages) {
      add(outage.down, "link-down", link_text(topology_, outage.port, outage.peer));
      add(outage.up, "link-up", link_text(topology_, outage.port, outage.peer));
    }
  }

  void add_lids() {
    for (const LidChange& change : model_.lid_changes) {
      add(change.moment, "lid-change",
          fmt::format("{} {} {} in place of {}", node_name(topology_, change.port.node),
                      change.by_manager ? "was given" : "reported", lid_text(change.to),
                      lid_text(change.from)));
    }
    for (const LidConflict& conflict : model_.lid_conflicts) {
      if (conflict.refuted) continue;
      add(conflict.found, "duplicate-lid",
          fmt::format("{} and {} both hold LID {}", node_name(topology_, conflict.holder.node),
                      node_name(topology_, conflict.newcomer.node), conflict.lid));
    }
    for (const BadLid& bad : model_.bad_lids)
      add(bad.found, "invalid-lid",
          fmt::format("{} holds {}", node_name(topology_, bad.port.node), lid_text(bad.lids.base)));
    for (const MissingPath& path : model_.missing_paths) {
      add(path.moment, "no-path",
          fmt::format("{} asked for a path{}, and the administrator had none",
                      label_of_lid(topology_, path.asker),
                      path.dlid != 0 ? " to " + label_of_lid(topology_, path.dlid) : ""));
    }
  }

  void add_tables() {
    for (const TableUpdate& update : model_.table_updates) {
      const std::string writes =
          fmt::format("{} written in {}", counted(update.writes, "table block"),
                      human_duration(update.span.duration()));
      add(update.span.first, is_reroute(update) ? "reroute" : "tables",
          update.change_count == 0 ? writes : changes_text(topology_, changes_of(model_, update)));
    }
    for (const RouteFault& fault : model_.route_faults) {
      add(fault.found, fault.kind == RouteEnd::loop ? "routing-loop" : "unreachable",
          fault_text(topology_, fault));
      add(fault.ended, "route-repaired", lids_text(fault.lids));
    }
  }

  void add_managers() {
    for (const Sweep& sweep : model_.sweeps) {
      add(sweep.span.first, sweep.sets != 0 ? "sweep" : "discovery",
          fmt::format("{}, {} of them Sets, in {}", counted(sweep.requests, "request"),
                      grouped(sweep.sets), human_duration(sweep.span.duration())));
    }
    for (const ManagerChange& change : model_.manager_changes) {
      add(change.moment, "manager",
          fmt::format("{} is {}", manager_label(model_, change.manager),
                      manager_state_name(change.state)));
    }
    for (const Handover& handover : model_.handovers) {
      add(handover.offered, "sm-handover",
          fmt::format("{} hands over to {}", manager_label(model_, handover.from),
                      manager_label(model_, handover.to)));
    }
    for (const ManagerLoss& loss : model_.manager_losses) {
      const bool heard = loss.last_heard.frame != 0;
      add(heard ? loss.last_heard : loss.unanswered.span.first, "sm-lost",
          fmt::format("{} {}", manager_label(model_, loss.manager),
                      heard ? "falls silent" : "does not answer"));
    }
  }

  const SubnetModel& model_;
  const Topology& topology_;
  std::vector<SubnetEvent> events_;
};

}  // namespace

std::vector<SubnetEvent> subnet_timeline(const SubnetModel& model) {
  return TimelineWriter{model}.write();
}

std::string_view manager_state_name(ManagerState state) {
  return state == ManagerState::unknown
             ? "unknown"
             : name_of(smp::sm_info::state_names, static_cast<std::uint8_t>(state));
}

}  // namespace rdmascope
