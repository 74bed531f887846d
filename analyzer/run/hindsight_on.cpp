#include "run/hindsight_on.h"

#include "track/iwarp/iwarp_tracker.h"
#include "track/subnet/subnet_tracker.h"

namespace rdmascope {

Hindsight hindsight_on(const Packet& packet, const Engine& engine, const FindingIndex& findings) {
  const MadNote* mad = engine.subnet().note_on(packet.frame);
  return {.note = engine.notes()[packet.frame],
          .iwarp = &engine.iwarp().log(),
          .mad = mad,
          .responder = mad != nullptr ? engine.subnet().responder_of(*mad) : "",
          .link_speed = engine.link_speed(packet.interface),
          .findings = findings.citing(packet.frame)};
}

}  // namespace rdmascope
