#include "track/engine.h"

#include <array>

#include "base/prefetch.h"
#include "track/fabric/fabric_tracker.h"
#include "track/iwarp/iwarp_tracker.h"
#include "track/subnet/subnet_tracker.h"
#include "track/transport/transport_tracker.h"

namespace rdmascope {

struct Engine::Trackers {
  explicit Trackers(const EngineOptions& options)
      : ledger{.log = options.keep_notes ? &notes : nullptr},
        fabric{ledger, options.fabric},
        iwarp{ledger, options.check_crcs} {}

  [[gnu::always_inline]] void on_rdma(const Packet& packet, Flow* likely_flow, Observation& seen) {
    Totals& totals = ledger.totals;
    ++totals.rdma_packets;
    transport.on_packet(packet, likely_flow, seen);
    if (seen.has(mark::duplicate)) {
      ++totals.duplicated_packets;
      return;
    }
    if (packet.ecn() == Ecn::congested) ++totals.ce_packets;
    if (opcode_info(packet.opcode).role == Role::cnp) ++totals.cnps;
    census.on_rdma(packet, seen.stream);
    fabric.on_rdma(packet, seen);
  }

  [[gnu::always_inline]] Observation feed(const Packet& packet, Flow* likely_flow) {
    Observation seen;
    census.on_frame(packet);
    if (packet.kind == PacketKind::rdma) {
      on_rdma(packet, likely_flow, seen);
    } else {
      if (packet.kind == PacketKind::tcp) seen = iwarp.on_tcp(packet);
      census.on_other(packet);
      fabric.on_other(packet, seen);
    }
    if (packet.carrier == Carrier::infiniband && !seen.has(mark::duplicate)) {
      subnet.on_packet(packet, seen);
    }
    if (ledger.log != nullptr && (seen.stream != no_stream || seen.marks != 0)) {
      notes.record(packet.frame, seen);
    }
    return seen;
  }

  FrameLog notes;
  Ledger ledger;
  CensusTaker census{ledger};
  TransportTracker transport{ledger};
  FabricTracker fabric;
  IwarpTracker iwarp;
  SubnetTracker subnet{ledger};
};

Engine::Engine(const EngineOptions& options) : trackers_{std::make_unique<Trackers>(options)} {}
Engine::~Engine() = default;

void Engine::set_interfaces(const std::vector<CaptureInterface>& interfaces) {
  trackers_->fabric.set_interfaces(interfaces);
}

Observation Engine::feed(const Packet& packet) { return trackers_->feed(packet, nullptr); }

void Engine::feed(std::span<const Packet> packets) {
  Trackers& trackers = *trackers_;
  std::array<Flow*, TransportTracker::most_looked_at> likely_flows;
  while (!packets.empty()) {
    const auto some = packets.first(std::min(packets.size(), likely_flows.size()));
    packets = packets.subspan(some.size());
    trackers.transport.look_ahead(some, likely_flows);
    for (const Flow* flow : std::span{likely_flows}.first(some.size())) {
      if (flow != nullptr) trackers.fabric.look_ahead(flow->id);
    }
    for (std::size_t i = 0; i < some.size(); ++i) {
      // Another core wrote the packets.
      if (i < packets.size()) prefetch<sizeof(Packet)>(&packets[i]);
      trackers.feed(some[i], likely_flows[i]);
    }
  }
}

Facts Engine::finish(CaptureInfo capture) {
  Trackers& trackers = *trackers_;
  Facts facts;
  facts.capture = std::move(capture);
  facts.census = trackers.census.finish();
  const Moment end = facts.census.span.last;
  facts.transport = trackers.transport.finish(end);
  facts.iwarp = trackers.iwarp.finish(end);
  facts.fabric = trackers.fabric.finish(facts.transport, end);
  facts.subnet = trackers.subnet.finish(end);
  facts.totals = trackers.ledger.totals;
  facts.streams = std::move(trackers.ledger.streams);
  facts.limits = std::move(trackers.ledger.limits);
  return facts;
}

std::uint64_t Engine::link_speed(std::uint16_t interface) const {
  return trackers_->fabric.link_speed(interface);
}
const FrameLog& Engine::notes() const { return trackers_->notes; }
const IwarpTracker& Engine::iwarp() const { return trackers_->iwarp; }
const SubnetTracker& Engine::subnet() const { return trackers_->subnet; }

}  // namespace rdmascope
