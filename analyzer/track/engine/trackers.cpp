#include "track/engine/trackers.h"

namespace rdmascope {

Trackers::Trackers(const FabricOptions& fabric, bool check_crcs, FrameLog* notes)
    : link_{output_, fabric}, iwarp_{output_, check_crcs} {
  output_.notes = notes;
  for (std::size_t number = 0; number < shard_count; ++number)
    shards_[number] = std::make_unique<Shard>(number, link_, output_, census_, subnet_);
}

Observation Trackers::feed(const Packet& packet, Flow* likely) {
  if (clock_.is_news(packet.time)) [[unlikely]] {
    advance_to(packet.time);
    // A timer may have freed it.
    likely = nullptr;
  }
  census_.on_frame(packet);
  if (packet.kind != PacketKind::rdma) return on_other(packet);

  Observation seen;
  Shard& shard = *shards_[shard_of(packet.src, packet.dst)];
  shard.on_rdma(packet, seen, likely);
  seen.stream = shard.output().public_id(seen.stream);
  if (output_.notes != nullptr) take_note(packet, seen);
  return seen;
}

Observation Trackers::on_other(const Packet& packet) {
  const Observation seen = packet.kind == PacketKind::tcp ? iwarp_.on_tcp(packet) : Observation{};
  census_.on_other(packet);
  if (packet.kind == PacketKind::pfc || packet.kind == PacketKind::pause) {
    link_.pauses.on_pause(packet);
  } else if (packet.is_only_counted()) {
    counted_.on_packet(packet);
  } else if (packet.kind == PacketKind::lldp) {
    link_.lldp.on_lldp(packet, link_.priorities.from_dcbx);
  } else if (packet.kind == PacketKind::tcp || packet.kind == PacketKind::ip ||
             (packet.kind == PacketKind::other && packet.has_ethernet())) {
    if (seen.stream == no_stream || !seen.has(mark::duplicate))
      shards_[shard_of(packet.src, packet.dst)]->on_other(packet, seen);
  }
  // TCP's sequence and round trip are Wireshark's own to show.
  if (output_.notes != nullptr && (seen.stream != no_stream || seen.marks != 0))
    take_note(packet, {seen.stream, seen.marks});
  return seen;
}

void Trackers::take_note(const Packet& packet, const Observation& seen) {
  const bool has_priority = (packet.kind == PacketKind::rdma || seen.stream != no_stream) &&
                            packet.carrier != Carrier::infiniband && !seen.has(mark::duplicate);
  output_.notes->edit(packet.frame, [&](FrameNote& note) {
    note.take_in(seen);
    if (has_priority) note.priority = link_.priority_of(packet);
  });
}

void Trackers::advance_to(Nanos now) {
  const Tick before = clock_.tick();
  if (!clock_.advance_to(now)) return;
  link_.pauses.advance_to(now);
  for (const auto& shard : shards_) shard->advance(before, clock_.tick());
  iwarp_.advance_to(clock_.tick());
}

void Trackers::report_progress() {
  for (const auto& shard : shards_) shard->report_progress();
  iwarp_.report_progress();
}

void Trackers::describe_open(EventSink& sink) {
  for (const auto& shard : shards_) shard->describe_open(sink);
  iwarp_.describe_open(sink);
}

Facts Trackers::describe(bool frees_shards) {
  Facts facts{.totals = output_.totals, .limits = output_.limits};
  facts.census = census_.describe(facts.totals);
  FabricFacts& fabric = facts.fabric;
  fabric.classes.resize(output_.classes_opened);
  for (auto& shard : shards_) {
    shard->describe(facts);
    if (frees_shards) shard.reset();
  }
  for (ClassTraffic& traffic : fabric.classes)
    traffic.priority = link_.priorities.priority_of(traffic.marking);
  fabric.pauses = link_.pauses.describe(fabric.classes, facts.census.span);
  fabric.peak_rate = link_.pauses.peak_rate();
  fabric.speakers = link_.lldp.describe();
  facts.subnet = subnet_.describe();
  counted_.describe(facts);
  return facts;
}

void Trackers::start_window() {
  for (const auto& shard : shards_) shard->start_window();
  iwarp_.start_window();
  census_.start_window();
  counted_.start_window();
  link_.pauses.start_window();
  output_.totals = {};
  output_.limits.clear();
  output_.classes_opened = 0;
}

void Trackers::finish() {
  // By taking turns the shards end their streams roughly in the order of their ids, in which
  // listeners keep them.
  std::vector<Shard*> unfinished;
  unfinished.reserve(shard_count);
  for (const auto& shard : shards_) unfinished.push_back(shard.get());
  while (!unfinished.empty())
    std::erase_if(unfinished, [](Shard* shard) { return !shard->finish_some(); });
  iwarp_.finish();
  link_.pauses.advance_to(INT64_MAX);
  subnet_.finish(census_.span().last);
}

}  // namespace rdmascope
