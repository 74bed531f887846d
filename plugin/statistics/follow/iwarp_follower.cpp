#include "statistics/follow/iwarp_follower.h"

#include <fmt/format.h>

#include <limits>
#include <string>
#include <vector>

#include "base/text.h"
#include "model/limits.h"
#include "wire/iwarp/tcp.h"

namespace rdmascope::plugin {

void IwarpFollower::add(const Packet& packet, Transcript& out) {
  const TcpHeader header{packet};
  const bool has_data = packet.payload_length != 0 && !header.reset() && !header.syn();
  if (!client_) {
    if (!has_data) return;
    client_ = {packet.src, packet.src_port};
    out.name_hosts(packet, false);
    out.name_port(false, packet.src_port);
    out.name_port(true, packet.dst_port);
  }
  const bool from_server = *client_ != std::pair{packet.src, packet.src_port};
  Direction& forth = direction(from_server);
  Direction& back = direction(!from_server);
  if (header.has_ack()) {
    // A request's ACK number says where the reply starts, should something overtake it.
    if (!back.reassembly.started()) back.reassembly.start(header.acknowledged());
    back.acknowledged = back.reassembly.locate(header.acknowledged());
    // What the receiver has, and the capture lacks, will not be sent again.
    back.reassembly.give_up_before(back.acknowledged,
                                   [&](const Piece& piece) { read(!from_server, piece, out); });
  }
  if (has_data) {
    TcpReassembly& reassembly = forth.reassembly;
    const auto deliver = [&](const Piece& piece) { read(from_server, piece, out); };
    if (!reassembly.started()) reassembly.start(header.sequence());
    const Piece piece{packet.payload(), packet.payload_length, reassembly.locate(header.sequence()),
                      packet.moment(),  packet.payload_at,     true};
    if (piece.offset <= reassembly.next()) {
      reassembly.add(piece, deliver);
    } else {
      reassembly.hold(piece, {});
      const bool full = reassembly.memory() > reassembly_limit.value;
      reassembly.give_up_before(
          full ? std::numeric_limits<std::uint64_t>::max() : forth.acknowledged, deliver);
    }
  }
  mark_waiting(false, out);
  mark_waiting(true, out);
}

void IwarpFollower::read(bool from_server, Piece piece, Transcript& out) {
  Direction& self = direction(from_server);
  if (self.stage == Stage::startup) read_startup(from_server, piece);
  if (piece.length == 0) return;
  if (std::exchange(self.stage, Stage::fpdus) == Stage::before_fpdus)
    self.framer.start_at(piece.offset, direction(!from_server).wants_markers);
  constexpr auto everything = std::numeric_limits<std::uint16_t>::max();
  self.framer.keep({.of_sends = everything, .of_writes = everything, .of_responses = everything});
  std::vector<FramedFpdu> fpdus;
  self.framer.feed(piece, context_, fpdus);
  for (const FramedFpdu& fpdu : fpdus) show(from_server, fpdu, out);
}

void IwarpFollower::read_startup(bool from_server, Piece& piece) {
  Direction& self = direction(from_server);
  const StartupReader::Step step = self.startup.read(piece);
  if (step == StartupReader::Step::absent) self.stage = Stage::fpdus;
  if (step != StartupReader::Step::done) return;
  const mpa::Startup startup = mpa::read_startup(self.startup.take_frame().bytes);
  self.wants_markers = startup.wants_markers;
  self.stage = Stage::before_fpdus;
  // CRCs are in use if either end asks for them.
  if (startup.wants_crc || direction(!from_server).wants_markers.has_value())
    context_.uses_crc = startup.wants_crc || context_.uses_crc.value_or(false);
}

void IwarpFollower::show(bool from_server, const FramedFpdu& fpdu, Transcript& out) {
  Direction& self = direction(from_server);
  if (fpdu.follows_break && self.framer.undecoded_bytes() > self.undecoded_shown) {
    self.undecoded_shown = self.framer.undecoded_bytes();
    out.write(out.insert(nullptr), from_server, {}, "[Data that could not be decoded]");
  }
  if (!fpdu.header().row().has_payload || fpdu.body_length() == 0) return;
  const std::size_t lacking = fpdu.body_length() - fpdu.leading_bytes.size();
  std::string remark;
  if (lacking != 0) {
    remark = fmt::format("[{} not shown: the capture {} this FPDU]", counted(lacking, "byte"),
                         fpdu.has_hole ? "lacks a segment of" : "cut");
  }
  out.write(out.insert(nullptr), from_server, fpdu.leading_bytes, remark);
}

/// If the capture ends here, the reader must not take what is shown for all that was sent.
void IwarpFollower::mark_waiting(bool from_server, Transcript& out) {
  Direction& self = direction(from_server);
  if (self.waiting != nullptr) out.erase(std::exchange(self.waiting, nullptr));
  const bool behind_hole = self.reassembly.memory() != 0;
  const bool unframed =
      self.framer.unfinished() != nullptr || self.framer.undecoded_bytes() > self.undecoded_shown;
  if (!behind_hole && !unframed) return;
  self.waiting = out.insert(nullptr);
  out.write(
      self.waiting, from_server, {},
      behind_hole ? "[More follows a hole in the capture]" : "[More follows, but no whole FPDU]");
}

}  // namespace rdmascope::plugin
