#include "facts/engine.h"

#include <array>

#include "base/prefetch.h"
#include "facts/held_links.h"
#include "track/census.h"
#include "track/iwarp/iwarp_tracker.h"
#include "track/rc/transport_tracker.h"
#include "track/subnet/subnet_tracker.h"
#include "track/traffic/traffic_tracker.h"

namespace rdmascope {

struct Engine::Trackers {
  explicit Trackers(const EngineOptions& options)
      : ledger{.log = options.keep_notes ? &notes : nullptr},
        fabric{ledger, options.fabric},
        iwarp{ledger, options.check_crcs} {}

  void on_rdma(const Packet& packet, Observation& seen) {
    Totals& totals = ledger.totals;
    ++totals.rdma_packets;
    transport->on_packet(packet, seen);
    if (seen.has(mark::duplicate)) {
      ++totals.duplicated_packets;
      return;
    }
    if (packet.ecn() == Ecn::congested) ++totals.ce_packets;
    if (opcode_info(packet.opcode).role == Role::cnp) ++totals.cnps;
    census.on_rdma(packet, seen.stream);
    fabric.on_rdma(packet, seen);
  }

  [[gnu::noinline]] Observation feed(const Packet& packet) {
    Observation seen;
    census.on_frame(packet);
    if (packet.kind == PacketKind::rdma) {
      on_rdma(packet, seen);
    } else {
      if (packet.kind == PacketKind::tcp) seen = iwarp.on_tcp(packet);
      census.on_other(packet);
      fabric.on_other(packet, seen);
    }
    if (packet.carrier == Carrier::infiniband && !seen.has(mark::duplicate)) {
      subnet.on_packet(packet, seen);
    }
    return seen;
  }

  [[gnu::noinline]] void take_note(const Packet& packet, const Observation& seen) {
    const bool carries_rdma = packet.kind == PacketKind::rdma || seen.stream != no_stream;
    if (!carries_rdma && seen.marks == 0) return;
    const bool classed =
        carries_rdma && packet.carrier != Carrier::infiniband && !seen.has(mark::duplicate);
    notes.edit(packet.frame, [&](FrameNote& note) {
      note.take_in(seen);
      if (classed) note.priority = fabric.priority_of(packet);
    });
  }

  /// What feed() comes to for an ordinary packet whose flow is known.
  [[gnu::noinline, gnu::flatten, gnu::hot]] void feed_ordinary(const Packet& packet, Flow& flow,
                                                               Observation& seen) {
    census.on_frame(packet);
    ++ledger.totals.rdma_packets;
    transport->on_ordinary(flow, packet, seen);
    if (seen.has(mark::duplicate)) [[unlikely]] {
      ++ledger.totals.duplicated_packets;
      return;
    }
    census.on_ordinary(packet);
    fabric.on_rdma(packet, seen);
    if (packet.carrier == Carrier::infiniband) subnet.on_packet(packet, seen);
  }

  [[gnu::flatten]] void fetch_history(const LookAhead& look, const Packet& packet,
                                      const Flow& flow) const {
    look.fetch_history(packet, flow);
    fabric.look_further(flow.id, opcode_info(packet.opcode).role == Role::acknowledge);
  }

  FrameLog notes;
  Ledger ledger;
  CensusTaker census{ledger};
  /// Let go once it has finished, since it holds most of the memory.
  std::unique_ptr<TransportTracker> transport = std::make_unique<TransportTracker>(ledger);
  FabricTracker fabric;
  IwarpTracker iwarp;
  SubnetTracker subnet{ledger};
};

Engine::Engine(const EngineOptions& options) : trackers_{std::make_unique<Trackers>(options)} {}
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

void Engine::set_interfaces(const std::vector<CaptureInterface>& interfaces) {
  trackers_->fabric.set_interfaces(interfaces);
}

Observation Engine::feed(const Packet& packet) {
  Trackers& trackers = *trackers_;
  Flow* flow = nullptr;
  if (packet.is_ordinary()) {
    // Between two calls Wireshark empties the cache. This way the misses at least overlap.
    const LookAhead look = trackers.transport->look_ahead();
    flow = look.fetch_flow(LookAhead::hash_of(packet));
    if (flow != nullptr) {
      look.fetch_all(packet, *flow);
      trackers.fabric.look_further(flow->id, opcode_info(packet.opcode).role == Role::acknowledge);
    }
  }
  Observation seen;
  if (flow != nullptr && flow->takes(packet)) {
    trackers.feed_ordinary(packet, *flow, seen);
  } else {
    seen = trackers.feed(packet);
  }
  if (trackers.ledger.log != nullptr) trackers.take_note(packet, seen);
  return seen;
}

void Engine::hint_at(std::span<const Packet> packets, Hint* hints) {
  for (const Packet& packet : packets)
    *hints++ = {LookAhead::hash_of(packet), packet.is_ordinary()};
}

void Engine::feed(std::span<const Packet> packets, const Hint* hints, FrameNote* notes_then) {
  Trackers& trackers = *trackers_;
  // A fetch from a page that the TLB lacks holds the processor up. The steps that meet new pages
  // are therefore taken for a group of packets at a time, so that they wait together.
  constexpr std::size_t group = 16;
  // The other steps run this many packets ahead of each other.
  constexpr std::size_t gap = 4;
  constexpr std::size_t window = 4 * group;
  const LookAhead look = trackers.transport->look_ahead();
  std::array<Flow*, window> flows{};
  std::array<const StreamTracker*, window> streams{};
  const std::size_t count = packets.size();
  // Before the first group's turn its start has wrapped, and so lies past the end.
  const auto for_group = [count](std::size_t start, auto step) {
    if (start >= count) return;
    for (std::size_t i = start, end = std::min(start + group, count); i != end; ++i) step(i);
  };
  for (std::size_t now = -3 * group; now + 3 * group < count + 3 * group; now += group) {
    // Another core wrote the hints and the packets.
    prefetch<group * sizeof(Hint)>(hints, (now + 6 * group) * sizeof(Hint));
    for_group(now + 3 * group, [&](std::size_t i) { look.fetch_slot(hints[i].flow_hash); });
    for_group(now + 2 * group,
              [&](std::size_t i) { flows[i % window] = look.fetch_flow(hints[i].flow_hash); });
    for_group(now + group, [&](std::size_t i) {
      const Flow* flow = flows[i % window];
      if (flow == nullptr) return;
      streams[i % window] = LookAhead::fetch_tracker(packets[i], *flow);
      trackers.fabric.look_ahead(flow->id);
    });
    for_group(now, [&](std::size_t i) {
      prefetch<sizeof(Packet)>(&packets[i], 3 * group * sizeof(Packet));
      StreamTracker::prefetch_state(streams[(i + 2 * gap) % window]);
      if (const Flow* soon = flows[(i + gap) % window]; soon != nullptr && i + gap < count)
        trackers.fetch_history(look, packets[i + gap], *soon);
      Flow* flow = flows[i % window];
      Observation seen;
      if (flow != nullptr && hints[i].ordinary && flow->takes(packets[i])) [[likely]] {
        trackers.feed_ordinary(packets[i], *flow, seen);
      } else {
        seen = trackers.feed(packets[i]);
      }
      if (trackers.ledger.log != nullptr) [[unlikely]] {
        trackers.take_note(packets[i], seen);
        if (notes_then != nullptr) notes_then[i] = trackers.notes[packets[i].frame];
      }
    });
  }
}

Facts Engine::finish(CaptureInfo capture) {
  Trackers& trackers = *trackers_;
  Facts facts;
  facts.capture = std::move(capture);
  facts.census = trackers.census.finish();
  const Moment end = facts.census.span.last;
  facts.transport = trackers.transport->finish();
  trackers.transport.reset();
  facts.iwarp = trackers.iwarp.finish();
  facts.fabric = trackers.fabric.finish(facts.transport, end);
  facts.fabric.held_links = find_held_links(facts.fabric);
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
