#include "track/subnet/manager_watch.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace rdmascope {
namespace {

/// Half the shortest sweep interval that OpenSM allows.
constexpr Nanos round_gap = 500 * millisecond;
constexpr std::uint64_t fewest_unanswered = 3;
constexpr double missed_sweeps = 3.5;
/// A busy manager may be this late and then catch up.
constexpr Nanos longest_lapse = 5 * second;

std::string polled_route(const Datagram& datagram) {
  const std::optional<DirectedRoute> route =
      datagram.is_directed() ? datagram.route() : std::nullopt;
  return route ? route_text(route->exits) : std::string{};
}

}  // namespace

void ManagerWatch::on_sweep_request(const Datagram& request) {
  const Moment moment = request.moment();
  if (moment.time - round_.sweep.span.last.time >= round_gap) close_round();
  round_.sweep.span.include(moment);
  ++round_.sweep.requests;
  round_.discovers |= request.attribute() == smp::id::node_info && request.is_directed();
  round_.polls_switches |= request.attribute() == smp::id::switch_info && request.is_directed();
  if (request.method() != Method::set) return;
  ++round_.sweep.sets;
  if (model_.master && request.attribute() == smp::id::linear_forwarding)
    hear(*model_.master, moment);
}

void ManagerWatch::close_round() {
  const Round round = std::exchange(round_, {});
  const Span& span = round.sweep.span;
  const bool full = round.discovers && round.polls_switches;
  if (full && has_room(model_.sweeps, output_, span.first)) model_.sweeps.push_back(round.sweep);
  // A discovery that sets nothing is a tool's, or a standby's.
  if (!round.polls_switches || (full && round.sweep.sets == 0)) return;

  if (!full) ++model_.light_sweeps;
  const bool repeats = last_round_.frame != 0;
  if (const auto id =
          model_.master || !repeats ? model_.master : find_or_add({.local = true}, span.first);
      id && repeats) {
    if (!model_.master) crown(*id, last_round_);
    if (span.first.frame > last_sign_.frame) hear(*id, span.first);
    const Nanos interval = span.first.time - last_round_.time;
    if (interval > 0 && std::abs(interval - last_interval_) < interval / 4) {
      // A sweep that a trap set off is out of step, so it does not refine a period that is known.
      const bool in_step = std::abs(interval - last_interval_) < interval / 50;
      if (in_step || model_.sweep_period == 0) model_.sweep_period = interval;
    }
    last_interval_ = interval;
  }
  if (span.last.frame > last_sign_.frame) last_sign_ = span.last;
  last_round_ = span.first;
  sweeping_ = model_.sweep_period != 0 && offered_.frame == 0;
}

void ManagerWatch::on_question(const Datagram& request, Lid lid, bool is_repeat) {
  const bool is_poll = request.is_smp(smp::id::sm_info);
  if (model_.master) {
    const Manager& master = model_.managers[*model_.master];
    const bool by_route = request.is_directed() && polled_route(request) == master_route_;
    const bool may_be_its_lid = master.lid == 0 ? !is_poll : lid == master.lid;
    if (!by_route && !may_be_its_lid) return;
  }
  // Until a master is known, a directed poll may be the master's, for a standby.
  if (!model_.master && request.is_directed()) {
    stray_polls_.add(request.moment());
    return;
  }
  unanswered_.add(request.moment());
  repeats_ += is_repeat ? 1 : 0;
  asked_lid_ = lid;
}

void ManagerWatch::on_service(Lid lid, Moment moment) {
  if (!is_unicast(lid)) return;
  if (const auto id = find_or_add({.lid = lid}, moment)) {
    if (!model_.master || model_.managers[*id].state == ManagerState::unknown) crown(*id, moment);
    hear(*id, moment);
  }
}

void ManagerWatch::on_sm_info(const Datagram& response, Manager sender) {
  const Moment moment = response.moment();
  sender.guid = read<smp::sm_info::guid>(response.smp_data());
  const auto state = ManagerState{read<smp::sm_info::state>(response.smp_data())};
  if (state == ManagerState::master && model_.master && offered_.frame == 0 &&
      unanswered_.count < fewest_unanswered) {
    // A master that has had no GUID so far is this one, unless their LIDs differ.
    Manager& master = model_.managers[*model_.master];
    const bool is_new =
        std::none_of(model_.managers.begin(), model_.managers.end(),
                     [&](const Manager& other) { return other.guid == sender.guid; });
    if (is_new && master.guid == 0 && (master.lid == 0 || sender.lid == 0))
      master.guid = sender.guid;
  }
  const std::optional<ManagerId> id =
      state < ManagerState::unknown ? find_or_add(sender, moment) : std::nullopt;
  if (!id) return;
  Manager& manager = model_.managers[*id];
  manager.priority = read<smp::sm_info::priority>(response.smp_data());
  if (state != ManagerState::master) {
    set_state(*id, state, moment);
    if (model_.master == id) sweeping_ = false;
  } else if (manager.state != state) {
    crown(*id, moment);
  }
  if (model_.master == id && !sender.local && response.is_directed())
    master_route_ = polled_route(response);
  hear(*id, moment);
}

void ManagerWatch::on_handover_offer(const Datagram& request, bool from_local) {
  const Moment moment = request.moment();
  if (!model_.master && request.smp_data() != nullptr) {
    const Manager sender{.guid = read<smp::sm_info::guid>(request.smp_data()), .local = from_local};
    if (const auto id = find_or_add(sender, moment)) {
      crown(*id, moment);
      hear(*id, moment);
    }
  }
  offered_ = moment;
}

void ManagerWatch::on_claim(Lid lid, bool local, Moment moment) {
  if (const auto id = find_or_add({.lid = lid, .local = local}, moment)) {
    crown(*id, moment);
    hear(*id, moment);
  }
}

void ManagerWatch::on_port_names(Lid lid, bool changed, Moment moment) {
  if (!changed && model_.master) return;
  if (const auto id = find_or_add({.lid = lid}, moment)) crown(*id, moment);
}

std::optional<ManagerId> ManagerWatch::find_or_add(const Manager& known, Moment moment) {
  std::vector<Manager>& managers = model_.managers;
  const auto first_that = [&](auto matches) {
    return std::find_if(managers.begin(), managers.end(), [&](const Manager& manager) {
      return (known.guid == 0 || manager.guid == 0 || known.guid == manager.guid) &&
             matches(manager);
    });
  };
  auto found = first_that(
      [&](const Manager& manager) { return known.guid != 0 && manager.guid == known.guid; });
  if (found == managers.end())
    found = first_that([&](const Manager& manager) { return known.local && manager.local; });
  if (found == managers.end())
    found = first_that(
        [&](const Manager& manager) { return known.lid != 0 && manager.lid == known.lid; });
  if (found == managers.end() && model_.master) {
    // The master is known by one kind of name, and this is another kind: nothing sets them apart.
    const Manager& master = managers[*model_.master];
    const bool comparable =
        (known.guid != 0 && master.guid != 0) || (known.lid != 0 && master.lid != 0);
    if (!comparable && known.guid == 0 && !known.local && unanswered_.count < fewest_unanswered)
      found = managers.begin() + *model_.master;
  }
  if (found == managers.end()) {
    if (!has_room(managers, output_, moment, manager_limit)) return std::nullopt;
    found = managers.insert(found, known);
  }
  if (known.guid != 0) found->guid = known.guid;
  if (known.lid != 0) found->lid = known.lid;
  found->local |= known.local;
  return found - managers.begin();
}

void ManagerWatch::set_state(ManagerId id, ManagerState state, Moment moment) {
  if (std::exchange(model_.managers[id].state, state) == state) return;
  if (has_room(model_.manager_changes, output_, moment))
    model_.manager_changes.push_back({moment, id, state});
}

void ManagerWatch::crown(ManagerId id, Moment moment) {
  if (model_.master && *model_.master != id) {
    const ManagerId old_id = *model_.master;
    Manager& old = model_.managers[old_id];
    const Manager& heir = model_.managers[id];
    // A master that only ports have named may be this one, under the LID of an earlier run.
    const PortRef seat = model_.topology.holder_of(old.lid);
    const bool sits_elsewhere = seat && seat.node != model_.topology.current(local_node);
    const bool existed = old.last_heard.frame != 0 || sits_elsewhere || !heir.local;
    const bool told_apart = (old.guid != 0 && heir.guid != 0) ||
                            (old.lid != 0 && heir.lid != 0 && old.lid != heir.lid) ||
                            offered_.frame != 0 || unanswered_;
    if (!unanswered_ && stray_polls_.count >= fewest_unanswered) unanswered_ = stray_polls_;
    const bool lost = offered_.frame == 0 && end_silence(moment, id);
    if (existed && told_apart && has_room(model_.handovers, output_, moment)) {
      model_.handovers.push_back({old_id, id, offered_, moment, lost});
    }
    if (old.state == ManagerState::master &&
        (lost || old.last_heard.frame == 0 || offered_.frame == 0))
      old.state = ManagerState::inactive;
    offered_ = {};
    last_round_ = {};
    sweeping_ = false;
    master_route_.clear();
    last_sign_ = moment;
    unanswered_ = {};
    repeats_ = 0;
  }
  model_.master = id;
  set_state(id, ManagerState::master, moment);
}

void ManagerWatch::hear(ManagerId id, Moment moment) {
  model_.managers[id].last_heard = moment;
  if (model_.master != id) return;
  // A round that is still open will show itself when it closes.
  if (!round_.sweep.span.empty() && round_.polls_switches && !round_.discovers &&
      round_.sweep.span.last.frame > last_sign_.frame) {
    last_sign_ = round_.sweep.span.last;
  }
  if (moment.time - last_sign_.time >= longest_lapse && end_silence(moment, id)) sweeping_ = false;
  last_sign_ = moment;
  unanswered_ = {};
  repeats_ = 0;
  stray_polls_ = {};
}

bool ManagerWatch::end_silence(Moment moment, std::optional<ManagerId> successor) {
  const Nanos waited = moment.time - unanswered_.span.first.time;
  const bool resumed = successor && successor == model_.master;
  const bool ignored =
      unanswered_.count >= fewest_unanswered &&
      (resumed ? waited >= longest_lapse : successor || repeats_ >= 2 || waited >= second);
  // With nothing else captured meanwhile, it may be the capture that paused.
  const bool capture_ran =
      !resumed || moment.frame - last_sign_.frame > 2 + round_.sweep.requests * 2;
  const bool stopped = sweeping_ && capture_ran &&
                       static_cast<double>(moment.time - last_sign_.time) >
                           missed_sweeps * static_cast<double>(model_.sweep_period);
  if ((!ignored && !stopped) || !has_room(model_.manager_losses, output_, moment)) return false;
  const std::optional<ManagerId> id =
      model_.master ? model_.master : find_or_add({.lid = asked_lid_}, moment);
  if (!id) return false;
  model_.manager_losses.push_back(
      {*id, last_sign_, unanswered_, stopped ? model_.sweep_period : 0, moment, successor});
  return true;
}

void ManagerWatch::finish(Moment end) {
  close_round();
  // A capture of one direction shows no answer from anybody.
  const bool sees_answers =
      std::any_of(model_.traffic.begin(), model_.traffic.end(),
                  [](const auto& entry) { return entry.second.answered != 0; });
  if (!sees_answers && repeats_ < 2) unanswered_ = {};
  end_silence(end, std::nullopt);
}

}  // namespace rdmascope
