#include "track/engine/shard.h"

#include <algorithm>

#include "base/invariant.h"
#include "track/engine/look_ahead.h"
#include "track/rc/loose_responses.h"

namespace rdmascope {
namespace {

enum BulkOpcode : std::uint8_t {
  rc_send_only = 0x04,
  rc_write_first = 0x06,
  rc_write_middle = 0x07,
  rc_write_last = 0x08,
  rc_write_only = 0x0a,
  rc_acknowledge = 0x11,
};

class PublishingSink final : public EventSink {
 public:
  PublishingSink(const ShardOutput& output, EventSink& sink) : output_{output}, sink_{sink} {}
  void on_event(const Event& event) override { output_.publish(event, sink_); }

 private:
  const ShardOutput& output_;
  EventSink& sink_;
};

}  // namespace

void Shard::track(const Packet& packet, const OpcodeInfo& info, Observation& seen, Flow* likely) {
  Totals& totals = output_.totals;
  ++totals.rdma_packets;
  Flow* flow = transport_.on_packet(packet, info, seen, likely);
  if (seen.has(mark::duplicate)) [[unlikely]] {
    ++totals.duplicated_packets;
  } else {
    traffic_.on_rdma(packet, info, seen, flow);
    if (packet.ecn() == Ecn::congested) ++totals.ce_packets;
    if (info.role == Role::cnp) ++totals.cnps;
    tally_.add(packet);
    if (CensusTaker::has_faults(packet)) [[unlikely]] {
      output_.in_order([this, &packet, stream = seen.stream] {
        census_.note_faults(packet, output_.public_id(stream));
      });
    }
    if (packet.carrier == Carrier::infiniband)
      output_.in_order([this, &packet] { subnet_.on_packet(packet); });
  }
  if (checks_invariants && flow != nullptr) flow->check_invariants();
  if (flows_.is_crowded()) [[unlikely]]
    make_room(packet.moment());
}

template <std::uint8_t opcode>
[[gnu::flatten, gnu::noinline]] void Shard::track_opcode(const Packet& packet, Observation& seen,
                                                         Flow* likely) {
  track(packet, opcode_info(opcode), seen, likely);
}

[[gnu::flatten, gnu::noinline]] void Shard::track_any(const Packet& packet, Observation& seen,
                                                      Flow* likely) {
  track(packet, opcode_info(packet.opcode), seen, likely);
}

void Shard::on_rdma(const Packet& packet, Observation& seen, Flow* likely) {
  // Many of track()'s tests are on the opcode, and would each be mispredicted. The compiler leaves
  // them out where it knows the opcode, so it is told those that make up bulk traffic.
  switch (packet.opcode) {
    case rc_send_only:
      return track_opcode<rc_send_only>(packet, seen, likely);
    case rc_write_first:
      return track_opcode<rc_write_first>(packet, seen, likely);
    case rc_write_middle:
      return track_opcode<rc_write_middle>(packet, seen, likely);
    case rc_write_last:
      return track_opcode<rc_write_last>(packet, seen, likely);
    case rc_write_only:
      return track_opcode<rc_write_only>(packet, seen, likely);
    case rc_acknowledge:
      return track_opcode<rc_acknowledge>(packet, seen, likely);
    default:
      return track_any(packet, seen, likely);
  }
}

void Shard::run_apart(BatchPlans batches, Observation* seen) {
  std::size_t count = 0;
  for (const BatchPlan* batch : batches) count += batch->members(number_).size();
  if (queue_.size() < count) queue_.resize(count);
  Upcoming* last = queue_.data();
  ShardOutput::Position start = 0;
  for (const BatchPlan* batch : batches) {
    const Packet* packets = batch->packets().data();
    for (const auto [index, hash] : batch->members(number_))
      *last++ = {packets + index, &flows_.index(), hash, start + index, nullptr};
    start += batch->packets().size();
  }
  look_ahead::feed_each({queue_.data(), count}, [&](const Upcoming& next) {
    const std::uint64_t freed = output_.flows_freed;
    Observation observation;
    output_.move_to(next.position);
    on_rdma(*next.packet, observation, next.likely);
    if (seen != nullptr) seen[next.position] = observation;
    return output_.flows_freed != freed;
  });
  output_.move_to(ShardOutput::no_position);
}

void Shard::make_room(Moment now) {
  const std::vector<Flow*> flows = flows_.quietest_awake();
  if (!std::all_of(flows.begin(), flows.end(), [](const Flow* flow) { return flow->is_over(); }))
    output_.reached(flow_limit, now);
  transport_.settle(flows);
  free_flows(flows, StreamClosed::Why::ended);
}

void Shard::wind_up(Flow& flow, StreamClosed::Why why) {
  traffic_.end_congestion(flow);
  transport_.wind_up(flow, why);
}

void Shard::free_wound_up(std::span<Flow* const> flows) {
  look_ahead::visit_each(flows, flows.size(), [&](Flow& flow) {
    transport_.close(flow);
    traffic_.release(flow);
    transport_.connections().forget(flow);
    flows_.erase(flow);
  });
  output_.flows_freed += flows.size();
}

void Shard::free_flows(std::span<Flow* const> flows, StreamClosed::Why why) {
  // A stream's last report needs the peer's flow, so none is freed until all have been wound up.
  look_ahead::visit_each(flows, flows.size(), [&](Flow& flow) { wind_up(flow, why); });
  free_wound_up(flows);
}

void Shard::advance(Tick before, Tick now) {
  // Each timer runs in its own tick, as it would if other hosts' packets had filled the silence.
  for (Tick tick = before; tick < now;) {
    const std::vector<Flow*> active = flows_.take_active(tick + 1);
    look_ahead::visit_each(active, active.size(), [&](Flow& flow) { transport_.report(flow); });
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
  for (Flow* flow : std::span{expired.begin(), over}) wind_up(*flow, StreamClosed::Why::idle);
  free_flows({over, expired.end()}, StreamClosed::Why::ended);
  free_flows(flows_.excess_asleep(), StreamClosed::Why::ended);
}

void Shard::report_progress() {
  for (Flow* flow : flows_.active()) transport_.report(*flow);
}

void Shard::describe_open(EventSink& listener) {
  PublishingSink sink{output_, listener};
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
  for (const TotalsKey& key : totals_keys) facts.totals.*key.member += output_.totals.*key.member;
  tally_.add_to(facts.census, facts.totals);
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
  output_.totals = {};
  tally_ = {};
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

bool Shard::finish_some() {
  constexpr std::size_t at_once = 128;
  if (!ending_) {
    transport_.release_doubts();
    transport_.settle(ending_.emplace(flows_.all()));
  }
  const auto rest = std::span{*ending_}.subspan(ended_);
  const std::size_t count = std::min(rest.size(), at_once);
  look_ahead::visit_each(rest, count,
                         [&](Flow& flow) { wind_up(flow, StreamClosed::Why::end_of_input); });
  ended_ += count;
  if (count != rest.size()) return true;
  free_wound_up(*ending_);
  transport_.connections().describe_open(output_);
  return false;
}

}  // namespace rdmascope
