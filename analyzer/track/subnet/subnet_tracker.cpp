#include "track/subnet/subnet_tracker.h"

#include "track/subnet/management_reader.h"

namespace rdmascope {

SubnetTracker::SubnetTracker(TrackerOutput& output) : output_{output} {}
SubnetTracker::~SubnetTracker() = default;

void SubnetTracker::on_odd_lids(const Packet& packet) {
  if (packet.damaged()) return;
  const Lid slid = packet.src.lid();
  const Lid dlid = packet.dst.lid();
  // SMPs must get through before any LID is assigned.
  const auto is_allowed = [&](Lid lid) {
    return is_unicast(lid) || (packet.dest_qp == 0 && class_of(lid) != LidClass::multicast);
  };
  const bool multicasts = class_of(dlid) == LidClass::multicast &&
                          opcode_info(packet.opcode).transport == Transport::ud;
  const auto note = [&](BadAddressing& entry, Lid other) {
    if (!entry.packets) entry.other_lid = other;
    entry.packets.add(packet.moment());
  };
  if (!is_allowed(slid)) note(facts_.bad_sources[slid], dlid);
  if (!is_allowed(dlid) && !multicasts) note(facts_.bad_destinations[dlid], slid);
}

void SubnetTracker::on_management(const Packet& packet) {
  const Bytes bytes = mad::in(packet);
  if (bytes.empty() || packet.damaged()) return;
  const Datagram datagram{packet, bytes};
  if (datagram.management_class() == mad::connection_manager) return;
  if (!reader_) reader_ = std::make_unique<ManagementReader>(output_);
  const ManagementReader::Reading reading = reader_->on_datagram(datagram);
  if (output_.notes == nullptr || !reading.request) return;
  const Moment asked = reading.request->moment;
  notes_[asked.frame] = {packet.frame, 0, reading.responder};
  notes_[packet.frame] = {asked.frame, packet.time - asked.time, reading.responder};
}

const MadNote* SubnetTracker::note_on(FrameNumber frame) const {
  const auto found = notes_.find(frame);
  return found == notes_.end() ? nullptr : &found->second;
}

std::string SubnetTracker::responder_of(const MadNote& note) const {
  return note.responder == no_node ? ""
                                   : reader_->model()->topology.node(note.responder).description;
}

void SubnetTracker::finish(Moment end) {
  if (reader_) reader_->finish(end);
}

SubnetFacts SubnetTracker::describe() const {
  SubnetFacts facts = facts_;
  facts.lanes = lanes_;
  if (!reader_) return facts;
  facts.model = reader_->model();
  const Topology& topology = facts.model->topology;
  for (const auto& [lid, holders] : topology.by_lid) {
    if (holders.empty()) continue;
    const std::string& description = topology.node(topology.holder_of(lid).node).description;
    if (!description.empty()) facts.names[lid] = description;
  }
  return facts;
}

}  // namespace rdmascope
