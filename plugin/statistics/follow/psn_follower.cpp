#include "statistics/follow/psn_follower.h"

#include <fmt/format.h>

#include <iterator>

#include "base/text.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope::plugin {

void PsnFollower::add(const Packet& packet, const FrameNote& note, Transcript& out) {
  const OpcodeInfo& opcode = opcode_info(packet.opcode);
  if (opcode.role == Role::cnp || opcode.role == Role::unknown) return;
  const bool from_responder = opcode.role != Role::request;
  out.name_hosts(packet, from_responder);
  out.name_port(!from_responder, packet.dest_qp);
  const bool is_ack = opcode.role == Role::acknowledge;
  // An ACK matters only as proof of packets that the capture missed.
  const bool proves_hole =
      (note.marks & mark::acked_unseen) != 0 && Syndrome{packet.syndrome}.is_ack();
  if ((is_ack && !proves_hole) || (note.marks & mark::duplicate) != 0) return;

  // Datagrams are numbered across all their destinations, so their order is that of arrival.
  const std::int64_t position =
      opcode.transport == Transport::ud ? std::ssize(packets_) : psns_.unwrap(packet.psn);
  const auto [at, is_new] =
      packets_.try_emplace(is_ack ? Place{position + 1, false}
                                  : Place{position, from_responder || opcode.verb != Verb::read});
  // A sound resend replaces what the receiver may have discarded.
  if (opcode.has_payload && packet.payload_length != 0 && (is_new || !packet.damaged())) {
    if (at->second.data == nullptr) at->second.data = out.insert(link_after(at));
    const std::size_t cut = packet.payload_length - packet.payload().size();
    out.write(at->second.data, from_responder, packet.payload(),
              cut == 0 ? "" : fmt::format("[{} cut by the capture]", counted(cut, "byte")));
  }
  if (!is_new) return;
  mark_hole_before(at, out);
  mark_hole_before(std::next(at), out);
}

void PsnFollower::mark_hole_before(Packets::iterator at, Transcript& out) {
  if (at == packets_.begin() || at == packets_.end()) return;
  const auto [before, taken] = std::prev(at)->first;
  const std::int64_t missing = at->first.first - before - (taken ? 1 : 0);
  GList*& link = at->second.hole_before;
  if (missing > 0) {
    if (link == nullptr) link = out.insert(at->second.data ? at->second.data : link_after(at));
    out.write(link, false, {}, fmt::format("[{} not in the capture]", counted(missing, "packet")));
  } else if (link != nullptr) {
    out.erase(std::exchange(link, nullptr));
  }
}

GList* PsnFollower::link_after(Packets::iterator at) const {
  for (++at; at != packets_.end(); ++at) {
    if (at->second.hole_before != nullptr) return at->second.hole_before;
    if (at->second.data != nullptr) return at->second.data;
  }
  return nullptr;
}

}  // namespace rdmascope::plugin
