#include "model/frame_log.h"

namespace rdmascope {
namespace {

// Packed stream ids and latencies are one more than they are, so that "none" is 0.
constexpr StreamId most_packed_streams = (1 << 19) - 1;
constexpr Nanos longest_packed_latency = (1 << 28) - 2;

bool ends_message(std::uint16_t marks) { return (marks & mark::ends_message) != 0; }

/// 0 if `to` is no frame, or lies too far from `from`.
std::int32_t packed_distance(FrameNumber from, FrameNumber to) {
  const auto distance = static_cast<std::int32_t>(to - from);
  return to != 0 && from + distance == to ? distance : 0;
}

}  // namespace

FrameNote FrameLog::operator[](FrameNumber frame) const {
  if (frame == latest_frame_) return latest_;
  const std::size_t index = frame / page_size;
  if (index >= pages_.size() || !pages_[index]) return {};
  const Packed& packed = (*pages_[index])[frame % page_size];
  if (packed.spilled) {
    FrameNote note = spilled_.at(frame);
    if (packed.ack_distance != 0) note.ack_link = frame + packed.ack_distance;
    if (packed.latency != 0) note.latency = static_cast<Nanos>(packed.latency) - 1;
    return note;
  }
  return {.stream = static_cast<StreamId>(packed.stream) - 1,
          .marks = static_cast<std::uint16_t>(packed.marks),
          .priority = static_cast<std::uint8_t>(packed.priority - 1),
          .verb = ends_message(packed.marks) ? static_cast<Verb>(packed.verb) : Verb::other,
          .original_or_in_flight = packed.original_or_in_flight,
          .ack_link = packed.ack_distance != 0 ? frame + packed.ack_distance : 0,
          .related = ends_message(packed.marks) ? 0 : packed.message_bytes_or_related,
          .relative_psn = packed.relative_psn,
          .message_bytes = ends_message(packed.marks) ? packed.message_bytes_or_related : 0,
          .latency = static_cast<Nanos>(packed.latency) - 1};
}

FrameLog::Packed& FrameLog::place_of(FrameNumber frame) {
  const std::size_t index = frame / page_size;
  if (index >= pages_.size()) pages_.resize(index + 1);
  if (!pages_[index]) pages_[index] = std::make_unique<Page>();
  return (*pages_[index])[frame % page_size];
}

void FrameLog::advance_to(FrameNumber frame) {
  if (latest_frame_ != 0) store(latest_frame_, latest_);
  latest_frame_ = frame;
  latest_ = {};
}

void FrameLog::link_ack(FrameNumber frame, FrameNumber other) {
  const std::int32_t distance = packed_distance(frame, other);
  if (frame >= latest_frame_ || distance == 0) return set(frame, &FrameNote::ack_link, other);
  place_of(frame).ack_distance = distance;
}

void FrameLog::set_latency(FrameNumber frame, Nanos latency) {
  if (frame >= latest_frame_ || latency < 0 || latency > longest_packed_latency)
    return set(frame, &FrameNote::latency, latency);
  place_of(frame).latency = latency + 1;
}

void FrameLog::store(FrameNumber frame, const FrameNote& note) {
  Packed& packed = place_of(frame);
  const bool ends = ends_message(note.marks);
  const std::int32_t ack_distance = packed_distance(frame, note.ack_link);
  const bool fits =
      note.stream + 1 <= most_packed_streams && (ack_distance != 0 || note.ack_link == 0) &&
      (note.original_or_in_flight | note.related) <= UINT32_MAX && note.cnp_link == 0 &&
      note.latency >= -1 && note.latency <= longest_packed_latency &&
      (ends ? note.related == 0 : note.message_bytes == 0 && note.verb == Verb::other);
  if (packed.spilled || !fits) {
    packed.spilled = true;
    packed.ack_distance = 0;
    packed.latency = 0;
    spilled_[frame] = note;
    return;
  }
  packed = {.stream = note.stream + 1,
            .marks = note.marks,
            .priority = static_cast<std::uint8_t>(note.priority + 1),
            .verb = static_cast<std::uint8_t>(note.verb),
            .latency = static_cast<std::uint64_t>(note.latency + 1),
            .original_or_in_flight = static_cast<std::uint32_t>(note.original_or_in_flight),
            .ack_distance = ack_distance,
            .relative_psn = note.relative_psn,
            .message_bytes_or_related =
                ends ? note.message_bytes : static_cast<std::uint32_t>(note.related)};
}

}  // namespace rdmascope
