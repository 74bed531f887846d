#include "run/hindsight_on.h"

#include "track/iwarp/iwarp_tracker.h"
#include "track/subnet/subnet_tracker.h"

namespace rdmascope {

Hindsight hindsight_on(const Packet& packet, const Engine& engine, const FindingIndex& findings,
                       const InferredSpeeds& speeds) {
  const MadNote* mad = engine.subnet().note_on(packet.frame);
  const std::uint64_t stated = engine.link_speed(packet.interface);
  const bool pauses = packet.kind == PacketKind::pfc || packet.kind == PacketKind::pause;
  const std::uint64_t inferred =
      pauses && stated == 0 ? speeds.of(packet.interface, packet.src_mac()) : 0;
  return {.note = engine.notes()[packet.frame],
          .iwarp = &engine.iwarp().log(),
          .mad = mad,
          .responder = mad != nullptr ? engine.subnet().responder_of(*mad) : "",
          .link_speed = stated != 0 ? stated : inferred,
          .speed_is_inferred = inferred != 0,
          .findings = findings.citing(packet.frame)};
}

}  // namespace rdmascope
