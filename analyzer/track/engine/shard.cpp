#include "track/engine/shard.h"

#include <algorithm>

#include "base/invariant.h"
#include "track/rc/loose_responses.h"

namespace rdmascope {

void Shard::on_rdma(const Packet& packet, Observation& seen, Flow* likely) {
  Flow* flow = transport_.on_packet(packet, seen, likely);
  if (!seen.has(mark::duplicate)) traffic_.on_rdma(packet, seen, flow);
  if (checks_invariants && flow != nullptr) flow->check_invariants();
  if (flows_.is_crowded()) [[unlikely]]
    make_room(packet.moment());
}

void Shard::make_room(Moment now) {
  const std::vector<Flow*> flows = flows_.quietest_awake();
  if (!std::all_of(flows.begin(), flows.end(), [](const Flow* flow) { return flow->is_over(); }))
    state_.output.reached(flow_limit, now);
  transport_.settle(flows);
  free_flows(flows, StreamClosed::Why::ended);
}

void Shard::free_flows(std::span<Flow* const> flows, StreamClosed::Why why) {
  // A stream's last report needs the peer's flow, so none is freed until all have been wound up.
  for (Flow* flow : flows) {
    traffic_.end_congestion(*flow);
    transport_.wind_up(*flow, why);
  }
  for (Flow* flow : flows) {
    transport_.close(*flow);
    traffic_.release(*flow);
    transport_.connections().forget(*flow);
    flows_.erase(*flow);
  }
  state_.output.flows_freed += flows.size();
}

void Shard::advance(Tick before, Tick now) {
  // Each timer runs in its own tick, as it would if other hosts' packets had filled the silence.
  for (Tick tick = before; tick < now;) {
    for (Flow* flow : flows_.take_active(tick + 1)) transport_.report(*flow);
    tick = std::clamp(flows_.next_expiry(), tick + 1, now);
    run_timers(tick);
  }
}

void Shard::run_timers(Tick now) {
  transport_.connections().advance_to(now);
  std::vector<Flow*> expired = flows_.expired(now);
  transport_.settle(expired);
  // Settling may have found a flow a peer, which starts its timer again.
  std::erase_if(expired, [](const Flow* flow) { return flow->active; });
  const auto over = std::stable_partition(expired.begin(), expired.end(),
                                          [](const Flow* flow) { return !flow->is_over(); });
  for (Flow* flow : std::span{expired.begin(), over}) {
    traffic_.end_congestion(*flow);
    transport_.wind_up(*flow, StreamClosed::Why::idle);
  }
  free_flows({over, expired.end()}, StreamClosed::Why::ended);
  free_flows(flows_.excess_asleep(), StreamClosed::Why::ended);
}

void Shard::report_progress() {
  for (Flow* flow : flows_.active()) transport_.report(*flow);
}

void Shard::describe_open(EventSink& sink) {
  for (const Flow* flow : flows_.all()) {
    if (flow->requests != nullptr) flow->requests->describe_open(sink);
    if (const auto& sender = flow->traffic.congestion)
      sink.on_event(sender->summary(flow->traffic.meter.packets));
    if (const LooseResponses* loose = flow->loose(); loose != nullptr && loose->fatal)
      sink.on_event(*loose->fatal);
  }
  transport_.connections().describe_open(sink);
}

void Shard::describe(Facts& facts) {
  transport_.describe_hosts(facts.transport.host_pairs);
  for (const Flow* flow : flows_.all()) {
    if (flow->loose() == nullptr) continue;
    const Direction& requests = *flow->direction->reverse;
    describe_loose(*flow->loose(), requests.unpaired.empty(),
                   facts.transport.host_pairs[{requests.src, requests.dst}]);
  }
  traffic_.describe(facts.fabric);
}

void Shard::start_window() {
  for (Flow* flow : flows_.all()) traffic_.release(*flow);
  traffic_.start_window();
  // Most RDMA programs never disconnect on the wire, so a run without end gathers their flows.
  constexpr std::size_t most_carried_asleep = 4096;
  std::vector<Flow*> asleep = flows_.all();
  std::erase_if(asleep, [](const Flow* flow) { return !flow->asleep; });
  std::ranges::stable_sort(asleep, {}, &Flow::quiet_since);
  asleep.resize(asleep.size() - std::min(asleep.size(), most_carried_asleep));
  free_flows(asleep, StreamClosed::Why::ended);
  flows_.erase_pairs_without_flows();
  flows_.for_each_direction([](Direction& direction) {
    direction.anomalies.reset();
    direction.packets_before_window = direction.rdma_packets;
  });
}

void Shard::finish() {
  transport_.release_doubts();
  const std::vector<Flow*> flows = flows_.all();
  transport_.settle(flows);
  free_flows(flows, StreamClosed::Why::end_of_input);
  transport_.connections().describe_open(state_.output);
}

}  // namespace rdmascope
