#include "track/frame_log.h"

#include "track/ledger.h"

namespace rdmascope {
namespace {

// Packed stream ids and latencies are one more than they are, so that "none" is 0.
static_assert(stream_limit.value < 1 << 19);
constexpr Nanos longest_packed_latency = (1 << 28) - 2;

bool ends_message(std::uint16_t marks) { return (marks & mark::ends_message) != 0; }

}  // namespace

FrameNote FrameLog::operator[](FrameNumber frame) const {
  const std::size_t index = frame / page_size;
  if (index >= pages_.size() || !pages_[index]) return {};
  const Packed& packed = (*pages_[index])[frame % page_size];
  if (packed.spilled) return spilled_.at(frame);
  return {.stream = static_cast<StreamId>(packed.stream) - 1,
          .marks = static_cast<std::uint16_t>(packed.marks),
          .priority = static_cast<std::uint8_t>(packed.priority - 1),
          .verb = ends_message(packed.marks) ? static_cast<Verb>(packed.verb) : Verb::other,
          .original_or_in_flight = packed.original_or_in_flight,
          .ack_link = packed.ack_link,
          .related = ends_message(packed.marks) ? 0 : packed.message_bytes_or_related,
          .relative_psn = packed.relative_psn,
          .message_bytes = ends_message(packed.marks) ? packed.message_bytes_or_related : 0,
          .latency = static_cast<Nanos>(packed.latency) - 1};
}

void FrameLog::store(FrameNumber frame, const FrameNote& note) {
  const std::size_t index = frame / page_size;
  if (index >= pages_.size()) pages_.resize(index + 1);
  if (!pages_[index]) pages_[index] = std::make_unique<Page>();
  Packed& packed = (*pages_[index])[frame % page_size];
  const bool ends = ends_message(note.marks);
  const bool fits =
      note.cnp_link == 0 && note.latency >= -1 && note.latency <= longest_packed_latency &&
      (ends ? note.related == 0 : note.message_bytes == 0 && note.verb == Verb::other);
  if (packed.spilled || !fits) {
    packed.spilled = true;
    spilled_[frame] = note;
    return;
  }
  packed = {.stream = note.stream + 1,
            .marks = note.marks,
            .priority = static_cast<std::uint8_t>(note.priority + 1),
            .verb = static_cast<std::uint8_t>(note.verb),
            .latency = static_cast<std::uint64_t>(note.latency + 1),
            .original_or_in_flight = note.original_or_in_flight,
            .ack_link = note.ack_link,
            .relative_psn = note.relative_psn,
            .message_bytes_or_related = ends ? note.message_bytes : note.related};
}

void FrameLog::record(FrameNumber frame, const Observation& seen) {
  edit(frame, [&](FrameNote& note) {
    if (seen.stream != no_stream) note.stream = seen.stream;
    note.marks |= seen.marks;
    if (seen.has(mark::sequenced)) note.relative_psn = seen.sequence;
    if (seen.ack_rtt >= 0) note.latency = seen.ack_rtt;
  });
}

}  // namespace rdmascope
