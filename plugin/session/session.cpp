#include "session/session.h"

#ifdef __linux__
#include <malloc.h>
#endif

#include <algorithm>
#include <utility>

#include "report/sections/fabric_tables.h"
#include "report/sections/sections.h"

namespace rdmascope::plugin {
namespace {

/// What the analysis frees lies between blocks that Wireshark still holds, and would stay resident.
void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

bool is_ours(const Packet& packet, const FrameNote& note) {
  switch (packet.kind) {
    case PacketKind::rdma:
    case PacketKind::rdma_no_bth:
    case PacketKind::link_control:
    case PacketKind::pfc:
    case PacketKind::pause:
    case PacketKind::lldp:
      return true;
    default:
      return note.stream != no_stream || note.priority != FrameNote::no_priority;
  }
}

}  // namespace

Session::Session(RunOptions options, bool analyse)
    : options_{std::move(options)}, analyse_{analyse}, engine_{options_.engine_options(true)} {}

void Session::visit(Frame frame, Visit visit, const char* path) {
  // After an interrupted pass, frames get their first visit in whatever order they are shown.
  const bool in_turn = visit != Visit::again && !report_ && frame.number >= numbers_.last_shown();
  frame.number = in_turn ? numbers_.admit(frame.number) : numbers_.record_of(frame.number);
  if (in_turn && frame.interface >= interfaces_.size()) learn_interfaces(frame.number, path);
  correct_from_file(frame, in_turn, path);
  const bool may_wait = in_turn && visit == Visit::first_unseen && analyse_;
  if (!may_wait || !backlog_.has_room_for(frame)) catch_up();
  if (may_wait && backlog_.has_room_for(frame)) return backlog_.add(frame);

  decode(frame, options_.decode, packet_);
  described_ = false;
  const bool feeds = in_turn && (analyse_ || packet_.kind == PacketKind::tcp);
  if (feeds) engine_.feed(packet_);
  note_ = engine_.notes()[packet_.frame];
  holds_rdma_ = holds_rdma_ || (feeds && may_be_ours());
}

void Session::catch_up() {
  for (const Packet& packet : backlog_.feed(engine_, options_.decode))
    holds_rdma_ = holds_rdma_ || is_ours(packet, engine_.notes()[packet.frame]);
}

void Session::correct_from_file(Frame& frame, bool in_turn, const char* path) {
  // Wireshark makes an interface of each port in an ERF header, though they carry one link.
  if (interfaces_.size() == 1) frame.interface = 0;
  if (frame.interface >= interfaces_.size()) return;
  const LinkType stored = interfaces_[frame.interface].link_type;
  // Wireshark reads pcapng of link type 247 without knowing what it is.
  if (stored == LinkType::infiniband && frame.link_type == unknown_link_type) {
    frame.link_type = stored;
  }
  if (stored == LinkType::erf && in_turn) {
    if (!record_times_) record_times_.emplace(path);
    frame.time = record_times_->time_of(frame.number).value_or(frame.time);
  }
}

void Session::learn_interfaces(FrameNumber record, const char* path) {
  // Each reading starts over, so they are spaced to keep their total linear.
  if (record / 2 < interfaces_read_at_) return;
  interfaces_read_at_ = record;
  interfaces_ = read_file_info(path, record - 1).interfaces;
  engine_.set_interfaces(interfaces_);
}

void Session::add_roce_port(std::uint16_t port) {
  auto& ports = options_.decode.roce_ports;
  if (std::find(ports.begin(), ports.end(), port) == ports.end()) ports.push_back(port);
}

void Session::conclude(const char* path) {
  if (report_) return;
  catch_up();
  backlog_ = {};
  record_times_.reset();
  // An unrelated capture is not worth a second reading.
  CaptureInfo info = read_file_info(path, holds_rdma_ ? numbers_.last_record() : 0);
  report_.emplace();
  Facts facts = engine_.finish(std::move(info));
  return_free_memory();
  note_ = engine_.notes()[packet_.frame];
  if (!analyse_) return;
  pauses_ = pause_table(facts, options_.policy);
  *report_ = make_report(path != nullptr ? path : "", std::move(facts), options_.policy);
  index_ = FindingIndex{report_->findings};
  return_free_memory();
  described_ = false;
}

FrameNote Session::note_of(FrameNumber shown) const {
  return engine_.notes()[numbers_.record_of(shown)];
}

bool Session::may_be_ours() const { return is_ours(packet_, note_) || !findings().empty(); }

std::span<const FieldValue> Session::fields() {
  if (!described_) describe(packet_, {engine_, index_}, fields_);
  described_ = true;
  return fields_.values();
}

}  // namespace rdmascope::plugin
