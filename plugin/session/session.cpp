#include "session/session.h"

#ifdef __linux__
#include <malloc.h>
#endif

#include <algorithm>
#include <utility>

#include "report/sections/fabric_tables.h"
#include "rules/unfollowed.h"
#include "run/diagnose.h"
#include "run/hindsight_on.h"
#include "session/anomalies.h"
#include "wire/flow_control/dcbx.h"
#include "wire/iwarp/tcp.h"
#include "wire/sflow/sflow.h"

namespace rdmascope::plugin {
namespace {

/// What the analysis frees lies between blocks that Wireshark still holds, and would stay resident.
void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

/// Whether the packet is RDMA or flow control by its own bytes. iWARP is known only by its stream.
bool is_rdma_or_flow_control(const Packet& packet) {
  switch (packet.kind) {
    case PacketKind::rdma:
    case PacketKind::rdma_no_bth:
    case PacketKind::link_control:
    case PacketKind::pfc:
    case PacketKind::pause:
    case PacketKind::trimmed_rdma:
    case PacketKind::mrc:
    case PacketKind::uet:
      return true;
    case PacketKind::sflow: {
      const sflow::RdmaSamples samples = sflow::count_rdma_samples(packet);
      return samples.passed + samples.dropped != 0;
    }
    case PacketKind::lldp:
      return !read_dcbx(packet.from(packet.transport_at)).empty();
    default:
      return false;
  }
}

}  // namespace

Session::Session(RunOptions options, bool analyse)
    : options_{std::move(options)},
      analyse_{analyse},
      engine_{options_.engine_options(/*keep_notes=*/true)} {}

void Session::set_path(std::string path) { file_.set_path(std::move(path)); }

void Session::add_roce_port(std::uint16_t port) {
  auto& ports = options_.decode.roce_ports;
  if (std::ranges::find(ports, port) == ports.end()) ports.push_back(port);
}

bool Session::visit(Frame frame, Visit visit, std::uint32_t section) {
  // After an interrupted pass, frames get their first visit in whatever order they are shown.
  const bool is_next = visit == Visit::first && !ended_ && frame.number >= numbers_.last_shown();
  frame.number = is_next ? numbers_.admit(frame.number) : numbers_.record_of(frame.number);
  if (is_next && file_.learn_interface(frame, section))
    engine_.set_interfaces(file_.so_far().interfaces);
  file_.correct_interface(frame);
  if (is_next) {
    file_.correct_time(frame);
    switch_clock_.correct({&frame, 1});
  }

  decode(frame, options_.decode, packet_);
  if (is_next && (analyse_ || packet_.kind == PacketKind::tcp)) engine_.feed(packet_);
  note_ = engine_.notes()[frame.number];
  if (is_next && (note_.marks & mark::retransmission) != 0) link_resend();
  if (is_next && packet_.kind == PacketKind::tcp) link_iwarp_streams();
  const auto resend = resends_.empty() ? resends_.end() : resends_.find(frame.number);
  resent_in_ = resend != resends_.end() ? numbers_.shown_as(resend->second) : 0;
  described_ = false;

  const bool ours = is_rdma_or_flow_control(packet_) || note_.stream != no_stream ||
                    note_.priority != FrameNote::no_priority;
  // Tunnels that are nested too deeply to decode may hide RDMA, which a finding will say.
  relevant_ = relevant_ || ours || packet_.too_deep;
  return ours || is_cited() || packet_.kind == PacketKind::sflow;
}

void Session::link_resend() {
  if (note_.original() == 0 || packet_.kind != PacketKind::rdma ||
      opcode_info(packet_.opcode).role != Role::request) {
    return;
  }
  const FrameNote original = engine_.notes()[note_.original()];
  // The packet after a hole draws the NAK too, but only the missing one is at fault.
  const bool refused = original.related != 0 && (original.marks & mark::gap) == 0;
  if (refused || (note_.marks & mark::timeout) != 0)
    resends_.try_emplace(note_.original(), packet_.frame);
}

void Session::link_iwarp_streams() {
  const bool opens = TcpHeader{packet_}.syn();
  if (note_.stream == no_stream && !opens) return;
  const TcpEnd src{packet_.src, packet_.src_port};
  const TcpEnd dst{packet_.dst, packet_.dst_port};
  const auto ends = src < dst ? std::pair{src, dst} : std::pair{dst, src};
  if (opens) {
    first_stream_of_connection_.erase(ends);
    return;
  }
  const StreamId first = first_stream_of_connection_.try_emplace(ends, note_.stream).first->second;
  if (first != note_.stream && reverse_streams_.try_emplace(first, note_.stream).second)
    reverse_streams_[note_.stream] = first;
}

StreamId Session::reverse_of(StreamId stream) const {
  const auto found = reverse_streams_.find(stream);
  return found != reverse_streams_.end() ? found->second : no_stream;
}

void Session::end_analysis() {
  if (std::exchange(ended_, true)) return;
  described_ = false;
  file_.close();
  facts_ = engine_.finish(file_.so_far());
  return_free_memory();
}

void Session::conclude_if_relevant() {
  end_analysis();
  // A TCP connection may prove to be iWARP only when the capture ends.
  if (relevant_ || holds_rdma(facts_)) conclude();
}

void Session::conclude() {
  if (report_) return;
  end_analysis();
  report_.emplace();
  if (!analyse_) return;
  facts_.capture = file_.read_through(numbers_.last_record());
  const Policy& policy = options_.policy;
  pauses_ = pause_table(facts_, policy);
  speeds_ = InferredSpeeds{facts_.fabric.pauses};
  *report_ = diagnose(file_.path(), std::move(facts_), policy);
  index_ = FindingIndex{report_->findings};
  described_ = false;
  return_free_memory();
}

FrameNote Session::note_of(FrameNumber shown) const {
  return engine_.notes()[numbers_.record_of(shown)];
}

bool Session::may_need_expert() const {
  return may_be_anomalous(packet_, note_) || resent_in_ != 0 || is_cited();
}

std::span<const FieldValue> Session::fields() {
  if (!described_) describe(packet_, hindsight_on(packet_, engine_, index_, speeds_), fields_);
  described_ = true;
  return fields_.values();
}

}  // namespace rdmascope::plugin
