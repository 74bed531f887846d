#include "run/hindsight_on.h"

#include "analysis/job/recorder.h"
#include "analysis/storage/storage_tracker.h"
#include "track/iwarp/iwarp_tracker.h"
#include "track/subnet/subnet_tracker.h"

namespace rdmascope {
namespace {

const storage::CommandLog* command_log_of(const Engine& engine) {
  for (const auto& consumer : engine.consumers()) {
    const auto* tracker = dynamic_cast<const storage::StorageTracker*>(consumer.get());
    if (tracker == nullptr) continue;
    const storage::CommandLog* log = tracker->log();
    return log != nullptr && !log->empty() ? log : nullptr;
  }
  return nullptr;
}

}  // namespace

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
          .job = job::recorder_in(engine.consumers()),
          .link_speed = stated != 0 ? stated : inferred,
          .speed_is_inferred = inferred != 0,
          .findings = findings.citing(packet.frame),
          .commands = command_log_of(engine)};
}

}  // namespace rdmascope
