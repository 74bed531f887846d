#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>

#include "model/subnet/mad_note.h"
#include "model/subnet/subnet_facts.h"
#include "track/tracker_output.h"
#include "wire/infiniband/bth.h"
#include "wire/management/lid.h"

namespace rdmascope {

class ManagementReader;

class SubnetTracker {
 public:
  explicit SubnetTracker(TrackerOutput& output);
  ~SubnetTracker();

  /// Any native InfiniBand packet that is not a copy.
  void on_packet(const Packet& packet) {
    if (packet.kind != PacketKind::rdma) return;
    if (!is_unicast(packet.src.lid()) || !is_unicast(packet.dst.lid())) on_odd_lids(packet);
    if (is_management_qp(packet.dest_qp)) return on_management(packet);
    if (packet.payload_length == 0) return;
    if (!lanes_) lanes_ = std::make_shared<LaneUses>();
    LaneUse& use = (*lanes_)[packet.pcp_or_sl % lane_count][packet.vl];
    if (use.packets++ == 0) use.first = packet.moment();
    use.bytes += packet.payload_length;
  }
  /// Judges what was left waiting for further packets.
  void finish(Moment end);
  /// The facts share the model, so they last only until the next packet unless it has finished.
  SubnetFacts describe() const;

  /// Null unless notes are kept and the frame has one.
  const MadNote* note_on(FrameNumber frame) const;
  /// The description of the node that answered, or nothing.
  std::string responder_of(const MadNote& note) const;

 private:
  void on_odd_lids(const Packet& packet);
  void on_management(const Packet& packet);

  TrackerOutput& output_;
  /// Both are made when first needed.
  std::unique_ptr<ManagementReader> reader_;
  std::shared_ptr<LaneUses> lanes_;
  SubnetFacts facts_;
  absl::flat_hash_map<FrameNumber, MadNote> notes_;
};

}  // namespace rdmascope
