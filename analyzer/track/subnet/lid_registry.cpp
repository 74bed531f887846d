#include "track/subnet/lid_registry.h"

#include <algorithm>

namespace rdmascope {
namespace {

constexpr Nanos longest_renumbering = 30 * second;

bool is_absent(const Topology& topology, PortRef ref) {
  const Port& port = topology.port(ref);
  return port.is_down() || port.cut_off || port.lids_in_doubt;
}

/// A port without a GUID may be one that we know by another route, unless its cable says not.
bool is_surely_itself(const Topology& topology, PortRef ref) {
  const Node& node = topology.node(ref.node);
  const PortRef peer = topology.peer_of(ref);
  return node.guid != 0 || (!node.is_switch() && peer && topology.node(peer.node).guid != 0);
}

/// A manager hands out all LIDs before it writes any table.
bool may_be_renumbering(const SubnetModel& model, const LidConflict& conflict, Moment now) {
  const bool routed_since = !model.table_updates.empty() &&
                            model.table_updates.back().span.last.frame > conflict.found.frame;
  return !conflict.was_read && !routed_since &&
         now.time - conflict.found.time < longest_renumbering;
}

}  // namespace

void LidRegistry::correct(PortRef ref, LidRange lids) {
  Topology& topology = model_.topology;
  LidRange& held = topology.nodes[ref.node].ports[ref.number].lids;
  for (std::uint32_t lid = held.base; lid < held.end(); ++lid) {
    auto& holders = topology.by_lid[lid];
    holders.erase(std::remove(holders.begin(), holders.end(), ref), holders.end());
  }
  held = lids;
  for (std::uint32_t lid = held.base; lid < held.end(); ++lid) {
    auto& holders = topology.by_lid[lid];
    if (holders.size() < lid_holder_limit.value) holders.push_back(ref);
  }
}

bool LidRegistry::record(PortRef ref, LidRange lids, LidSource source, Moment moment) {
  const LidRange before = model_.topology.port(ref).lids;
  const bool changed = before != lids;
  model_.topology.nodes[ref.node].ports[ref.number].lids_in_doubt = false;
  if (changed) {
    if (is_unicast(lids.base))
      has_room(model_.topology.holders_of(lids.base), output_, moment, lid_holder_limit);
    correct(ref, lids);
    if (before.base != 0 && before.base != lids.base &&
        has_room(model_.lid_changes, output_, moment)) {
      model_.lid_changes.push_back({moment, ref, before.base, lids.base, source == LidSource::set});
    }
    update_validity(ref, moment);
  }
  update_conflicts(ref, source, moment);
  open_conflicts(ref, source, moment);
  last_report_[ref] = moment;
  return changed;
}

void LidRegistry::open_conflicts(PortRef ref, LidSource source, Moment moment) {
  const Topology& topology = model_.topology;
  const LidRange lids = topology.port(ref).lids;
  for (std::uint32_t lid = lids.base; lid < lids.end(); ++lid) {
    const std::span<const PortRef> holders = topology.holders_of(lid);
    if (holders.size() < 2 || !is_surely_itself(topology, ref)) continue;
    for (const PortRef holder : holders) {
      const bool first_shared = lid == std::max(lids.base, topology.port(holder).lids.base);
      if (holder == ref || !first_shared || is_absent(topology, holder) ||
          !is_surely_itself(topology, holder))
        continue;
      // An adapter's LID is filed under port 0 until a reply shows which port has it.
      if (topology.current(holder.node) == topology.current(ref.node) &&
          (holder.number == 0 || ref.number == 0))
        continue;
      const auto open = open_conflicts_.equal_range(ref);
      const bool known = std::any_of(open.first, open.second, [&](const auto& entry) {
        const LidConflict& conflict = model_.lid_conflicts[entry.second];
        return conflict.ended.frame == 0 &&
               (conflict.holder == holder || conflict.newcomer == holder);
      });
      if (known || !has_room(model_.lid_conflicts, output_, moment)) continue;
      open_conflicts_.emplace(ref, model_.lid_conflicts.size());
      open_conflicts_.emplace(holder, model_.lid_conflicts.size());
      model_.lid_conflicts.push_back({.lid = static_cast<Lid>(lid),
                                      .holder = holder,
                                      .newcomer = ref,
                                      .holder_seen = last_report_[holder],
                                      .found = moment,
                                      .assigned = source == LidSource::set,
                                      .was_read = source == LidSource::get});
    }
  }
}

void LidRegistry::update_conflicts(PortRef ref, LidSource source, Moment moment) {
  const LidRange lids = model_.topology.port(ref).lids;
  auto entry = open_conflicts_.lower_bound(ref);
  while (entry != open_conflicts_.end() && entry->first == ref) {
    LidConflict& conflict = model_.lid_conflicts[entry->second];
    const bool is_holder = ref == conflict.holder;
    if (conflict.ended.frame == 0 && lids.contains(conflict.lid)) {
      conflict.confirmed |= is_holder;
      conflict.refuted &= !is_holder;
      ++entry;
      continue;
    }
    if (conflict.ended.frame == 0) {
      conflict.ended = moment;
      conflict.moved = ref;
      conflict.moved_to = lids.base;
      const bool renumbering = may_be_renumbering(model_, conflict, moment);
      conflict.refuted |=
          is_holder && !conflict.confirmed && (source == LidSource::get || renumbering);
    }
    entry = open_conflicts_.erase(entry);
  }
}

void LidRegistry::on_renumbering(PortRef ref, Moment moment) {
  const auto [first, last] = open_conflicts_.equal_range(ref);
  for (auto entry = first; entry != last; ++entry) {
    LidConflict& conflict = model_.lid_conflicts[entry->second];
    conflict.refuted |= conflict.ended.frame == 0 && ref == conflict.holder &&
                        !conflict.confirmed && may_be_renumbering(model_, conflict, moment);
  }
}

void LidRegistry::forget_absent_holders() {
  for (const auto& [ref, index] : open_conflicts_) {
    LidConflict& conflict = model_.lid_conflicts[index];
    if (conflict.ended.frame != 0 || !is_absent(model_.topology, ref)) continue;
    const Moment holder_seen = conflict.holder_seen;
    const bool seen_together =
        conflict.confirmed || (conflict.was_read && holder_seen.frame != 0 &&
                               conflict.found.time - holder_seen.time < sweep_pause);
    conflict.refuted |= ref == conflict.holder && !seen_together;
    conflict.ended = std::max(conflict.found, last_report_[ref],
                              [](Moment a, Moment b) { return a.frame < b.frame; });
  }
}

void LidRegistry::finish(Moment end) {
  for (const auto& [ref, index] : open_conflicts_) {
    LidConflict& conflict = model_.lid_conflicts[index];
    if (conflict.ended.frame == 0 && conflict.assigned && !conflict.confirmed &&
        may_be_renumbering(model_, conflict, end)) {
      conflict.refuted = true;
    }
  }
}

void LidRegistry::update_validity(PortRef ref, Moment moment) {
  const LidRange lids = model_.topology.port(ref).lids;
  if (const auto open = open_bad_lids_.find(ref); open != open_bad_lids_.end()) {
    model_.bad_lids[open->second].ended = moment;
    model_.bad_lids[open->second].moved_to = lids.base;
    open_bad_lids_.erase(open);
  }
  // Having no LID is normal until the port is Active.
  const bool in_use = model_.topology.port(ref).state == PortState::active;
  const bool valid = lids.base == 0 ? !in_use : is_unicast(lids.base) && lids.is_aligned();
  if (valid || !has_room(model_.bad_lids, output_, moment)) return;
  open_bad_lids_[ref] = model_.bad_lids.size();
  model_.bad_lids.push_back({.port = ref, .lids = lids, .found = moment});
}

}  // namespace rdmascope
