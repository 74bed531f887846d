#include "analysis/job/stream_logs.h"

#include <algorithm>
#include <cstdlib>

#include "analysis/job/insert_sorted.h"

namespace rdmascope::job {
namespace {

constexpr std::int64_t short_slot = std::int64_t{nccl::most_records} * nccl::short_record;
constexpr std::int64_t long_slot = nccl::most_bytes;
constexpr std::int64_t most_slots = 256;
/// A rank merges at most this many NICs, whose QPs then carry its calls in turn.
constexpr std::uint64_t most_merged_nics = 8;
constexpr std::size_t most_tags = 16;

}  // namespace

bool StreamLog::add(const MessageEvent& message) {
  if (message.verb != Verb::write) return false;
  src_qp = message.src_qp;
  has_gaps |= size() != 0 && (message.follows_gap || message.has_gap);
  if (!deliveries.empty()) return add_data(message);
  const auto record = message.immediate || message.has_gap || message.virtual_address == 0
                          ? std::nullopt
                          : nccl::read_first_record(message.leading_bytes, message.length);
  if (record && add_call(message, *record)) return true;
  if (calls.size() > 1 || layout != nullptr) return false;
  // A small plain WRITE of data looks like a call whose bytes the capture cut.
  calls.clear();
  return add_data(message);
}

/// An ACK for a later message may come a whole compute gap later, when this one's was coalesced or
/// missed. It is then taken to have needed as long as the last that had an ACK of its own.
Nanos StreamLog::ack_time(const MessageEvent& message) {
  if (message.completed.frame == 0) return 0;
  const Nanos sent = std::max(message.first.time, message.last.time);
  if (message.has_own_response) ack_delay = std::max<Nanos>(message.completed.time - sent, 0);
  return std::min(message.completed.time, sent + ack_delay);
}

/// Where the index was cut off, the slot's address tells how many calls have gone by.
std::optional<std::uint64_t> StreamLog::number_by_slot(const MessageEvent& message) {
  const auto distance = static_cast<std::int64_t>(message.virtual_address - slot);
  const bool is_short = layout != nullptr
                            ? layout->size == nccl::short_record
                            : message.length % nccl::long_record != 0 || distance % long_slot != 0;
  stride = is_short ? short_slot : long_slot;
  if (distance % stride != 0 || distance == 0) return std::nullopt;
  std::int64_t slots = distance / stride;
  if (std::abs(slots) >= most_slots) return std::nullopt;
  // The ring has had 64 slots and 256.
  if (slots < 0) slots += -slots < most_slots / 4 ? most_slots / 4 : most_slots;
  const auto rise = static_cast<std::uint64_t>(slots);
  if (rise > most_merged_nics && !message.follows_gap) return std::nullopt;
  return calls.back().number + rise;
}

bool StreamLog::add_call(const MessageEvent& message, const nccl::Record& record) {
  std::uint64_t number = record.index;
  if (calls.empty()) {
    rkey = message.rkey;
    indexed = record.index != 0;
    if (!indexed) number = 1;
  } else {
    if (message.rkey != rkey) return false;
    if (layout != nullptr && record.layout != nullptr && record.layout != layout) return false;
    if (!indexed || number == 0) number = number_by_slot(message).value_or(0);
    if (number <= calls.back().number || (message.virtual_address - slot) % short_slot != 0)
      return false;
    if (message.virtual_address == slot && !message.follows_gap) return false;
    const std::uint64_t rise = std::min(number - calls.back().number, most_merged_nics + 1);
    step = step == 0 ? rise : std::min<std::uint64_t>(step, rise);
  }
  slot = message.virtual_address;
  calls.push_back({.sent = message.first,
                   .acked = ack_time(message),
                   .buffer = record.buffer,
                   .number = number,
                   .size = static_cast<std::uint32_t>(record.size),
                   .tag = record.layout != nullptr ? record.tag : no_tag});
  if (record.layout == nullptr) return true;
  layout = record.layout;
  for (std::size_t position = 0; position < message.length / layout->size; ++position) {
    const auto each = nccl::read_record(message.leading_bytes, *layout, position);
    if (each && tags.size() < most_tags) insert_sorted(tags, each->tag);
  }
  return true;
}

bool StreamLog::add_data(const MessageEvent& message) {
  // The capture may have missed the WRITE that ended the last one.
  if (message.follows_gap && !deliveries.empty()) deliveries.back().ended = true;
  if (deliveries.empty()) rkey = message.rkey;
  if (deliveries.empty() || deliveries.back().ended) {
    deliveries.push_back({.first = message.first,
                          .buffer = message.virtual_address,
                          .follows_missed = message.follows_gap && ended_cleanly &&
                                            !message.has_gap && message.length != 0});
    plain_writes = 0;
  } else if (!message.immediate && message.length != 0 &&
             message.virtual_address == deliveries.back().buffer) {
    return false;
  }
  ended_cleanly = message.immediate.has_value();
  Delivery& delivery = deliveries.back();
  delivery.last = std::max({delivery.last, message.first.time, message.last.time});
  delivery.acked = ack_time(message);
  delivery.resent |= message.transit.resent_at != 0;
  // After several buffers, the WRITE with the immediate carries only their sizes.
  if (!message.immediate || plain_writes < 2) delivery.bytes += message.length;
  if (message.immediate) {
    if (plain_writes < 2 && !message.has_gap) note_immediate(*message.immediate, delivery.bytes);
    delivery.ended = true;
  } else if (message.has_gap) {
    delivery.ended = delivery.acked != 0;
  }
  return message.immediate || message.has_gap || ++plain_writes <= nccl::most_records;
}

void StreamLog::note_immediate(std::uint32_t immediate, std::uint32_t bytes) {
  // Data that is split among QPs has the size of the whole in each piece's immediate.
  constexpr std::uint64_t most_pieces = 128;
  const auto covers = [&](std::uint32_t size) {
    return size >= bytes && size <= most_pieces * bytes;
  };
  const std::uint32_t swapped = __builtin_bswap32(immediate);
  if (bytes == 0 || immediate == swapped) {
    unsized += bytes != 0 && !covers(immediate) ? 1 : 0;
  } else if (swapped == bytes || (immediate != bytes && covers(swapped) && !covers(immediate))) {
    ++little_endian;
  } else if (immediate == bytes || (covers(immediate) && !covers(swapped))) {
    ++big_endian;
  } else if (!covers(immediate)) {
    ++unsized;
  }
}

}  // namespace rdmascope::job
