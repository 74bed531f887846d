#include "run/watch/ring.h"

#include <algorithm>
#include <variant>

#include "wire/infiniband/cm.h"
#include "wire/infiniband/mad.h"
#include "wire/infiniband/opcode.h"
#include "wire/infiniband/syndrome.h"
#include "wire/iwarp/tcp.h"
#include "wire/multipath/delivery.h"
#include "wire/sflow/sflow.h"

namespace rdmascope::watch {
namespace {

/// Kept on each side of a resend or a NAK: about what a fast link has in flight.
constexpr std::size_t context_frames = 256;
/// That context takes at most this fraction of the ring.
constexpr std::size_t context_divisor = 32;
constexpr std::size_t most_aftermaths = 16'384;
/// TCP's handshake and MPA's, with their ACKs.
constexpr std::uint64_t opening_segments = 8;

/// A stream's lane has its id for a key. The others have a hash with this bit, and a collision only
/// makes two conversations share their room.
constexpr LaneKey hashed_lane = LaneKey{1} << 63;

LaneKey stir(LaneKey key, std::uint64_t value) {
  key = (key ^ value) * 0x9e3779b97f4a7c15;
  return (key ^ key >> 29) | hashed_lane;
}

LaneKey end_key(const Address& host, std::uint64_t port) {
  return stir(stir(stir(0, host.high()), host.low()), port);
}

/// The same in both directions.
LaneKey conversation_key(const Packet& packet, std::uint64_t src_port, std::uint64_t dst_port) {
  return stir(end_key(packet.src, src_port) + end_key(packet.dst, dst_port),
              static_cast<std::uint64_t>(packet.kind));
}

bool is_subnet_management(const Packet& packet) {
  return packet.kind == PacketKind::rdma && is_management_qp(packet.dest_qp);
}

LaneKey lane_of(const Packet& packet, const Observation& seen) {
  if (packet.kind == PacketKind::tcp)
    return conversation_key(packet, packet.src_port, packet.dst_port);
  if (seen.stream != no_stream) return seen.stream;
  // One lane for all of it, since a model of the subnet needs every exchange since some time.
  if (is_subnet_management(packet)) return hashed_lane;
  if (packet.kind == PacketKind::rdma) return conversation_key(packet, 0, packet.dest_qp);
  if (packet.kind == PacketKind::ip || packet.is_only_counted())
    return conversation_key(packet, 0, 0);
  return stir(stir(packet.interface, packet.src_mac()), static_cast<std::uint64_t>(packet.kind));
}

bool shows_trouble(const Packet& packet, const Observation& seen) {
  if (seen.has(mark::retransmission | mark::timeout)) return true;
  if (packet.damaged() || packet.defect != Defect::none) return true;
  if (packet.kind == PacketKind::sflow) return sflow::count_rdma_samples(packet).dropped != 0;
  if (packet.trimmed || (is_multipath(packet) && read_delivery(packet).nack_reason != 0))
    return true;
  if (packet.kind != PacketKind::rdma) return false;
  const OpcodeInfo& info = opcode_info(packet.opcode);
  // Elsewhere a gap alone is as likely the capture's doing, and a real loss draws a NAK.
  if (info.transport == Transport::uc) return seen.has(mark::gap);
  return info.role == Role::acknowledge && !packet.headers_cut &&
         !Syndrome{packet.syndrome}.is_ack();
}

}  // namespace

std::vector<Frame> RingSnapshot::frames(Nanos from, FrameNumber last) const {
  std::vector<Frame> frames;
  for (const Part& part : parts_) {
    const auto start = std::ssize(frames);
    part.chunk.unpack(frames);
    const auto unwanted = [&](const Frame& frame) {
      return frame.number > last || std::max(frame.time, part.needed_until) < from;
    };
    frames.erase(std::remove_if(frames.begin() + start, frames.end(), unwanted), frames.end());
  }
  std::sort(frames.begin(), frames.end(),
            [](const Frame& a, const Frame& b) { return a.number < b.number; });
  return frames;
}

void Ring::add(const Frame& frame, const Packet& packet, const Observation& seen) {
  if (!add_cm(frame, packet)) {
    const LaneKey key = lane_of(packet, seen);
    if (packet.kind != PacketKind::tcp || !add_tcp_opening(key, frame, packet))
      add_traffic(key, frame, packet, seen);
  }
  make_room();
}

bool Ring::add_cm(const Frame& frame, const Packet& packet) {
  const Bytes datagram = mad::in(packet);
  constexpr std::size_t id_bytes = 8;
  if (datagram.size() < mad::layout.size + id_bytes ||
      read<mad::management_class>(datagram.data()) != mad::connection_manager)
    return false;
  // An exchange goes by the client's id, which the server's messages give as the remote one.
  const std::uint8_t* body = datagram.data() + mad::layout.size;
  const auto key_of = [&](const Address& client, const Address& server, std::uint32_t id) {
    return stir(end_key(client, id), end_key(server, 0));
  };
  const LaneKey as_server = key_of(packet.dst, packet.src, read<cm::remote_id>(body));
  const LaneKey key = handshakes_.find(as_server) != nullptr
                          ? as_server
                          : key_of(packet.src, packet.dst, read<cm::local_id>(body));
  handshakes_.append(key, frame);
  const auto message = read<mad::attribute>(datagram.data());
  if (message == cm::rej) {
    handshakes_.move_latest(key, SIZE_MAX, SIZE_MAX, trouble_);
  } else if (message == cm::dreq || message == cm::drep || message >= cm::sidr_req) {
    handshakes_.retire(key);
  }
  return true;
}

bool Ring::add_tcp_opening(LaneKey key, const Frame& frame, const Packet& packet) {
  constexpr std::size_t up_to_flags = 14;
  if (packet.from(packet.transport_at).size() < up_to_flags) return false;
  const TcpHeader tcp{packet};
  const Lane* opening = handshakes_.find(key);
  const bool opens = tcp.syn() || (opening != nullptr && opening->frames < opening_segments);
  if (opens) handshakes_.append(key, frame);
  if (tcp.fin() || tcp.reset()) handshakes_.retire(key);
  return opens;
}

void Ring::add_traffic(LaneKey key, const Frame& frame, const Packet& packet,
                       const Observation& seen) {
  if (shows_trouble(packet, seen)) {
    const std::size_t context_bytes = size_ / context_divisor;
    traffic_.move_latest(key, context_frames, context_bytes, trouble_);
    trouble_.append(key, frame);
    if (aftermaths_.size() >= most_aftermaths) aftermaths_.clear();
    aftermaths_[key] = {context_frames, static_cast<std::ptrdiff_t>(context_bytes)};
  } else if (const auto found = aftermaths_.find(key); found != aftermaths_.end()) {
    trouble_.append(key, frame);
    Aftermath& left = found->second;
    left = {left.frames - 1, left.bytes - frame.captured_length};
    if (left.frames <= 0 || left.bytes <= 0) aftermaths_.erase(found);
  } else {
    traffic_.append(key, frame).lasting =
        packet.kind == PacketKind::lldp || is_subnet_management(packet);
  }
}

void Ring::make_room() {
  // Once all three want more, they get a half, three eighths and an eighth.
  while (bytes() > size_) {
    const std::size_t traffic = traffic_.bytes() * 3;
    const std::size_t trouble = trouble_.bytes() * 4;
    const std::size_t handshakes = handshakes_.bytes() * 12;
    const std::size_t most = std::max({traffic, trouble, handshakes});
    (most == traffic ? traffic_ : most == trouble ? trouble_ : handshakes_).evict();
  }
}

void Ring::on_event(const Event& event) {
  if (const auto* closed = std::get_if<StreamClosed>(&event)) traffic_.retire(closed->stream);
}

void Ring::age(FrameNumber frame) {
  traffic_.retire_older_than(frame);
  trouble_.retire_older_than(frame);
}

RingSnapshot Ring::snapshot() const {
  RingSnapshot snapshot;
  snapshot.bytes_ = bytes();
  for (const Lanes* lanes : {&traffic_, &trouble_, &handshakes_}) {
    lanes->for_each([&](const Lane& lane) {
      Nanos needed_until = lane.lasting ? latest_time : -1;
      if (lanes == &handshakes_) needed_until = lane.spent ? lane.last.time : latest_time;
      for (const Chunk& chunk : lane.chunks) snapshot.parts_.push_back({chunk, needed_until});
    });
  }
  return snapshot;
}

}  // namespace rdmascope::watch
