#include "track/subnet/link_watch.h"

namespace rdmascope {
namespace {

/// A manager that heeds a trap has read the switch by then.
constexpr Nanos trap_memory = 60 * second;

}  // namespace

void LinkWatch::on_trap(Lid switch_lid, Moment moment) {
  if (const auto latest = latest_trap_.find(switch_lid); latest != latest_trap_.end()) {
    LinkTrap& trap = model_.link_traps[latest->second];
    const Nanos since = moment.time - trap.traps.span.last.time;
    // A switch repeats a trap until it is repressed, and a repeat may cross the sweep.
    if (since < (trap.ports_read == 0 ? trap_memory : 10 * millisecond))
      return trap.traps.add(moment);
  }
  if (!has_room(model_.link_traps, output_, moment)) return;
  latest_trap_[switch_lid] = model_.link_traps.size();
  model_.link_traps.push_back({.lid = switch_lid});
  model_.link_traps.back().traps.add(moment);
}

LinkTrap* LinkWatch::recent_trap(PortRef ref, Moment moment) {
  if (!ref || latest_trap_.empty()) return nullptr;
  const auto latest = latest_trap_.find(model_.topology.node(ref.node).lid());
  if (latest == latest_trap_.end()) return nullptr;
  LinkTrap& trap = model_.link_traps[latest->second];
  return moment.time - trap.traps.span.last.time < trap_memory ? &trap : nullptr;
}

Moment LinkWatch::explain_traps(PortRef ref, Moment moment) {
  Span traps;
  for (const PortRef end : {ref, model_.topology.peer_of(ref)}) {
    LinkTrap* trap = recent_trap(end, moment);
    if (trap == nullptr) continue;
    // One trap can stand for several ports, which the same sweep then finds.
    if (!trap->explained || moment.time - trap->traps.span.last.time < sweep_pause)
      traps.include(trap->traps.span.first);
    trap->explained = true;
  }
  return traps.first;
}

void LinkWatch::set_down_since(PortRef ref, FrameNumber frame) {
  Topology& topology = model_.topology;
  topology.node(ref.node).ports[ref.number].down_since = frame;
  const PortRef peer = topology.peer_of(ref);
  if (peer && topology.peer_of(peer) == ref)
    topology.node(peer.node).ports[peer.number].down_since = frame;
}

void LinkWatch::add_outage(LinkOutage outage) {
  outage.peer = model_.topology.peer_of(outage.port);
  outage.trap = explain_traps(outage.port, outage.down);
  if (!has_room(model_.link_outages, output_, outage.down)) return;
  if (!outage.bounced) open_outages_[outage.port] = model_.link_outages.size();
  model_.link_outages.push_back(outage);
}

bool LinkWatch::on_crossing(PortRef ref, Moment moment) {
  const PortRef peer = model_.topology.peer_of(ref);
  if (!model_.topology.port(ref).is_down() && !model_.topology.port(peer).is_down()) return false;
  set_down_since(ref, 0);
  explain_traps(ref, moment);
  for (const PortRef end : {ref, peer}) {
    if (!end) continue;
    PortState& state = model_.topology.node(end.node).ports[end.number].state;
    // What it reported before the outage is stale, and must not make its Init look like a bounce.
    if (end != ref || state == PortState::down) state = PortState::unknown;
    if (const auto open = open_outages_.find(end); open != open_outages_.end()) {
      model_.link_outages[open->second].up = moment;
      open_outages_.erase(open);
    }
  }
  return true;
}

bool LinkWatch::on_port_state(PortRef ref, PortState state, std::optional<PortState> asked,
                              Moment moment) {
  Topology& topology = model_.topology;
  Port& port = topology.node(ref.node).ports[ref.number];
  const PortState before = port.state;
  const bool ordered = asked == PortState::down;
  // A manager retrains a link that is not yet in use, to change its MTU or lanes.
  if (ordered && before != PortState::active) return false;
  port.state = state;
  if (LinkTrap* trap = recent_trap(ref, moment); trap != nullptr && !asked) {
    ++trap->ports_read;
    trap->ports_down += state == PortState::down ? 1 : 0;
  }

  if (state == PortState::down) {
    if (port.is_down()) {
      if (before != PortState::down && port.peer) explain_traps(ref, moment);
      return false;
    }
    set_down_since(ref, moment.frame);
    const bool was_up = port.peer || before > PortState::down;
    if (was_up) add_outage({.port = ref, .down = moment, .ordered = ordered});
    return was_up;
  }
  // An end that still says Active may have been read just before the other said Down.
  if (port.is_down())
    return (before != state || state == PortState::init) && on_crossing(ref, moment);
  if (state != PortState::init || (asked && !ordered)) return false;
  if (before != PortState::active) {
    explain_traps(ref, moment);
    return false;
  }
  add_outage({.port = ref, .down = moment, .up = moment, .bounced = true, .ordered = ordered});
  if (const PortRef peer = topology.peer_of(ref))
    topology.node(peer.node).ports[peer.number].state = PortState::init;
  return true;
}

}  // namespace rdmascope
