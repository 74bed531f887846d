#include "track/subnet/table_watch.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "track/subnet/reach.h"
#include "track/subnet/route_check.h"

namespace rdmascope {
namespace {

constexpr std::uint32_t unicast_blocks = first_multicast_lid / smp::lft::block_size;
/// A write is blamed on a trap no older than this.
constexpr Nanos longest_reaction = 60 * second;
/// By then a manager has given up on a write, and gone on to the rest.
constexpr Nanos longest_write_timeout = 5 * second;
/// A manager is silent while it computes routes, and the longer the larger the subnet.
constexpr Nanos routing_time_per_node = 2 * millisecond;

}  // namespace

void TableWatch::advance(Moment moment) {
  allowance_ += 8;
  const Nanos pause = unanswered_writes_ == 0 ? sweep_pause : longest_write_timeout;
  const bool finished = last_write_.frame > std::max(last_judged_.frame, last_change_.frame) &&
                        moment.time - last_write_.time >= pause;
  if (!finished || allowance_ < 0) return;
  allowance_ -= static_cast<std::int64_t>(blocks_ + 4 * model_.topology.nodes.size());
  unanswered_writes_ = 0;
  judge(last_write_, true);
}

void TableWatch::on_sweep_request(const Datagram& request) {
  last_request_ = request.moment();
  // Light sweeps go on when all is done.
  if (request.attribute() != smp::id::switch_info) last_work_ = request.moment();
}

void TableWatch::on_trap(Moment moment) {
  // One that arrives among the writes is a late report of the same event.
  if (update_is_open_ &&
      moment.time - model_.table_updates.back().span.last.time < 10 * millisecond)
    return;
  update_is_open_ = false;
  const bool heeded =
      last_request_.frame > trap_.frame && moment.time - last_request_.time >= sweep_pause / 2;
  if (trap_.frame == 0 || heeded || moment.time - trap_.time > longest_reaction) trap_ = moment;
}

TableUpdate* TableWatch::update_at(Moment moment) {
  std::vector<TableUpdate>& updates = model_.table_updates;
  if (!update_is_open_ || moment.time - updates.back().span.last.time >= sweep_pause) {
    update_is_open_ = has_room(updates, output_, moment);
    if (!update_is_open_) return nullptr;
    const FrameNumber previous = updates.empty() ? 0 : updates.back().span.last.frame;
    updates.push_back({.trap = moment.time - trap_.time <= longest_reaction ? trap_ : Moment{},
                       .brings_up = last_first_lid_.frame > previous,
                       .first_change = model_.table_changes.size()});
    trap_ = {};
  }
  updates.back().span.include(moment);
  return &updates.back();
}

void TableWatch::on_write(NodeId node, const Datagram& request) {
  bool blind = true;
  if (node != no_node && request.attribute() == smp::id::linear_forwarding) {
    ForwardingTable& table = model_.topology.node(node).table;
    const std::size_t place = table.place_of(request.modifier());
    blind = !table.has(request.modifier(), place);
    if (!blind) table.blocks[place].in_doubt = true;
  }
  ++unanswered_writes_;
  last_write_ = request.moment();
  if (TableUpdate* update = update_at(request.moment())) {
    ++update->writes;
    update->blind_writes += blind ? 1 : 0;
  }
}

void TableWatch::on_block(NodeId node, const Datagram& response, bool written) {
  const Moment moment = response.moment();
  const std::uint32_t number = response.modifier();
  if (number >= unicast_blocks) return;
  if (written) {
    last_write_ = moment;
    update_at(moment);
  }
  ForwardingTable& table = model_.topology.node(node).table;
  ForwardingTable::Block block{.number = static_cast<std::uint16_t>(number), .frame = moment.frame};
  std::copy_n(response.smp_data(), block.ports.size(), block.ports.begin());

  const std::size_t place = table.place_of(number);
  if (!table.has(number, place)) {
    if (blocks_ >= block_limit.value) return output_.reached(block_limit, moment);
    ++blocks_;
    table.blocks.insert(table.blocks.begin() + static_cast<std::ptrdiff_t>(place), block);
    return;
  }
  const ForwardingTable::Block before = std::exchange(table.blocks[place], block);
  TableUpdate* update = before.ports == block.ports ? nullptr : update_at(moment);
  for (std::size_t i = number == 0 ? 1 : 0; update != nullptr && i < block.ports.size(); ++i) {
    if (before.ports[i] == block.ports[i]) continue;
    if (!has_room(model_.table_changes, output_, moment, table_change_limit)) break;
    model_.table_changes.push_back({node, moment.frame, static_cast<Lid>(block.first_lid() + i),
                                    before.ports[i], block.ports[i]});
    ++update->change_count;
  }
}

bool TableWatch::is_settled(Moment end) const {
  if (model_.lasting_loss() != nullptr) return true;
  const Nanos quiet = end.time - std::max(last_work_.time, last_write_.time);
  if (last_change_.frame > last_write_.frame) {
    // With no write and no rhythm of sweeps, this is some tool's view and not a manager's link.
    const bool manager_in_sight = last_write_.frame != 0 || model_.light_sweeps != 0;
    const auto nodes = static_cast<Nanos>(model_.topology.nodes.size());
    return !manager_in_sight || quiet >= std::max(sweep_pause, nodes * routing_time_per_node);
  }
  if (end.time - last_write_.time >= sweep_pause || last_write_.frame <= last_judged_.frame)
    return true;
  // A manager goes on to the ports once the tables are written.
  const bool moved_on = last_request_.frame > last_write_.frame;
  const bool repairing =
      !model_.link_outages.empty() && model_.link_outages.back().down.frame > last_judged_.frame;
  const bool rerouting = last_judged_.frame != 0 && last_change_.frame > last_judged_.frame;
  return unanswered_writes_ == 0 && (moved_on || !(repairing || rerouting));
}

void TableWatch::finish(Moment end) {
  const bool settled = is_settled(end);
  const bool written_last = last_write_.frame > last_change_.frame;
  judge(written_last ? last_write_ : end, settled);
}

void TableWatch::judge(Moment moment, bool settled) {
  last_judged_ = moment;
  std::vector<RouteFault> faults = mark_cut_off(model_.topology);
  lids_.forget_absent_holders();
  const bool handed_over =
      !model_.handovers.empty() && model_.handovers.back().taken.frame > last_write_.frame;
  const bool tables_are_current =
      (last_write_.frame != 0 && !handed_over) || model_.lasting_loss() != nullptr;
  std::vector<RouteFault> misrouted = check_routes(model_.topology, tables_are_current);
  std::move(misrouted.begin(), misrouted.end(), std::back_inserter(faults));

  decltype(open_faults_) still_open;
  for (RouteFault& fault : faults) {
    const std::pair key{fault.kind, fault.place};
    fault.found = moment;
    if (const auto open = open_faults_.find(key); open != open_faults_.end()) {
      std::vector<Lid>& lids = model_.route_faults[open->second].lids;
      std::vector<Lid> all;
      std::set_union(lids.begin(), lids.end(), fault.lids.begin(), fault.lids.end(),
                     std::back_inserter(all));
      if (settled) lids = std::move(all);
      still_open.insert(open_faults_.extract(open));
    } else if (!settled && fault.kind != RouteEnd::cut_off) {
      model_.unsettled_faults.push_back(std::move(fault));
    } else if (has_room(model_.route_faults, output_, moment)) {
      still_open[key] = model_.route_faults.size();
      model_.route_faults.push_back(std::move(fault));
    }
  }
  for (const auto& [key, index] : open_faults_) model_.route_faults[index].ended = moment;
  open_faults_ = std::move(still_open);
}

}  // namespace rdmascope
