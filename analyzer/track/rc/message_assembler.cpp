#include "track/rc/message_assembler.h"

#include <algorithm>

#include "base/invariant.h"
#include "wire/infiniband/bth.h"

namespace rdmascope {
namespace {

constexpr std::uint32_t longest_span = 1 << 23;

std::uint32_t capped_sum(std::uint32_t a, std::uint32_t b) {
  return std::min<std::uint64_t>(std::uint64_t{a} + b, UINT32_MAX);
}

void add_transit(MessageTransit& whole, const MessageTransit& piece) {
  const auto earliest = [](Nanos a, Nanos b) { return a == 0 || (b != 0 && b < a) ? b : a; };
  whole.missed_at = earliest(whole.missed_at, piece.missed_at);
  whole.resent_at = earliest(whole.resent_at, piece.resent_at);
  whole.refused |= piece.refused;
  whole.acknowledged_early |= piece.acknowledged_early;
}

}  // namespace

std::uint32_t read_span(std::uint32_t length, std::uint32_t mtu) {
  return length == 0 ? 1
                     : std::min((length - 1) / (mtu != 0 ? mtu : largest_mtu) + 1, longest_span);
}

bool MessageAssembler::grow() {
  const bool grown =
      queue_.grow_to(std::max(2 * queue_.capacity(), 4U), [&](std::span<PendingMessage> larger) {
        for (std::uint32_t i = 0; i < size_; ++i) larger[i] = std::move(at(i));
      });
  if (grown) head_ = 0;
  return grown;
}

std::uint32_t MessageAssembler::first_ending_after(Sequence sequence) const {
  if (size_ == 0 || at(0).end() > sequence) return 0;
  std::uint32_t low = 1;
  for (std::uint32_t high = size_; low < high;) {
    const std::uint32_t middle = (low + high) / 2;
    if (at(middle).end() <= sequence) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

const PendingMessage* MessageAssembler::covering(Sequence sequence) const {
  const std::uint32_t index = first_ending_after(sequence);
  if (index == size_) return nullptr;
  // The piece that has the message's start describes it best.
  constexpr std::uint32_t most_pieces = 16;
  std::uint32_t start = index;
  while (start > 0 && index - start < most_pieces && at(start - 1).is_continued_by(at(start)))
    --start;
  return at(start).first <= sequence ? &at(start) : nullptr;
}

MessageTransit* MessageAssembler::transit_of(Sequence sequence) {
  const std::uint32_t index = first_ending_after(sequence);
  if (index == size_ || at(index).first > sequence || !at(index).details) return nullptr;
  return &at(index).details->transit;
}

std::uint32_t MessageAssembler::latest_size() const {
  if (size_ == 0) return 0;
  const PendingMessage& start = *covering(at(size_ - 1).first);
  if (start.length_declared) return start.length;
  std::uint32_t bytes = 0;
  for (std::uint32_t index = size_; index-- > 0 && at(index).first >= start.first;)
    bytes = capped_sum(bytes, at(index).length);
  return bytes;
}

const PendingMessage* MessageAssembler::add(Sequence sequence, std::uint32_t span,
                                            const Packet& packet, const OpcodeInfo& info) {
  if (sequence < end_) [[unlikely]]
    return add_late(sequence, span, packet, info);
  span_guessed_ = false;
  const PendingMessage& message = put(size_, sequence, span, packet, info);
  end_ = message.end();
  return &message;
}

const PendingMessage* MessageAssembler::add_late(Sequence sequence, std::uint32_t span,
                                                 const Packet& packet, const OpcodeInfo& info) {
  if (sequence < taken_through_) return nullptr;
  const std::uint32_t index = first_ending_after(sequence);
  PendingMessage& later = at(index);
  if (later.first <= sequence) {
    // An ACK came before this packet, so its gap has been bridged.
    if (later.has_gap && !later.length_declared)
      later.length = capped_sum(later.length, packet.payload_length);
    return &later;
  }
  const std::uint32_t size_before = size_;
  put(index, sequence, std::min<Sequence>(span, later.first - sequence), packet, info);
  const std::uint32_t own = size_ > size_before ? index : index - 1;
  if (at(own).end() == at(own + 1).first && at(own).is_continued_by(at(own + 1))) join(own);
  return &at(own);
}

/// Extends the piece before `index` if the packet continues it, and else makes a new piece there.
PendingMessage& MessageAssembler::put(std::uint32_t index, Sequence sequence, std::uint32_t span,
                                      const Packet& packet, const OpcodeInfo& info) {
  PendingMessage* message = index != 0 && !info.first ? &at(index - 1) : nullptr;
  if (message != nullptr && message->end() == sequence && !message->has_last &&
      message->verb == info.verb && message->span < longest_span) {
    ++message->span;
    if (!message->length_declared)
      message->length = capped_sum(message->length, packet.payload_length);
    message->has_last = info.last;
  } else {
    if (index != size_) [[unlikely]]
      open_slot(index);
    ++size_;
    const bool declared = packet.dma_length != 0;
    message = &(at(index) = {.first = sequence,
                             .start = packet.moment(),
                             .virtual_address = packet.virtual_address,
                             .rkey = packet.rkey,
                             .length = declared ? packet.dma_length : packet.payload_length,
                             .span = span,
                             .verb = info.verb,
                             .has_first = info.first,
                             .has_last = info.last,
                             .length_declared = declared});
    had_send_ |= info.verb == Verb::send;
    if (info.verb == Verb::read) message->read_depth = std::min(++reads_waiting_, 0xffffU);
  }
  if (follows(info.verb)) add_details(*message, packet, info);
  return *message;
}

/// Moves the shorter side out of the way.
void MessageAssembler::open_slot(std::uint32_t index) {
  if (index < size_ / 2) {
    --head_;
    for (std::uint32_t i = 0; i < index; ++i) at(i) = std::move(at(i + 1));
  } else {
    for (std::uint32_t i = size_; i > index; --i) at(i) = std::move(at(i - 1));
  }
}

void MessageAssembler::add_details(PendingMessage& message, const Packet& packet,
                                   const OpcodeInfo& info) const {
  Arena& arena = queue_.arena();
  if (!message.details) message.details.reset(arena.make<PendingMessage::Details>(arena));
  PendingMessage::Details& details = *message.details;
  details.last = packet.moment();
  const Bytes payload = packet.payload();
  // A packet that was held back has lost bytes too, but not to the snap length.
  details.cut |= packet.headers_cut || (packet.cut && payload.size() < packet.payload_length);
  if (info.first && info.has_payload) {
    const std::size_t wanted = audience_.bytes_of(had_send_ ? Verb::send : info.verb);
    const Bytes leading = payload.first(std::min(payload.size(), wanted));
    // InlinedVector's own assign copies byte by byte, and this file is not vectorised.
    details.leading_bytes.resize(leading.size());
    std::copy(leading.begin(), leading.end(), details.leading_bytes.data());
  }
  if (packet.headers_cut) return;
  // Either of these headers is the last before the payload.
  const auto last_word = [&] { return load_be32(packet.data + packet.payload_at - 4); };
  if (info.has(immdt_header)) details.immediate = last_word();
  if (info.has(ieth_header)) details.invalidated_key = last_word();
}

void MessageAssembler::add_read_response(Sequence sequence, const Packet& packet) {
  if (!follows(Verb::read)) return;
  const std::uint32_t index = first_ending_after(sequence);
  if (index == size_ || at(index).first > sequence || at(index).verb != Verb::read) return;
  OpcodeInfo info = opcode_info(packet.opcode);
  // A READ that is resumed half-way starts again with a First.
  info.first = sequence == at(index).first;
  add_details(at(index), packet, info);
  if (info.first) at(index).details->transit.answered_at = packet.time;
}

void MessageAssembler::join(std::uint32_t index) {
  PendingMessage& early = at(index);
  PendingMessage& late = at(index + 1);
  early.has_gap |= late.has_gap || early.end() != late.first;
  early.span = std::min<Sequence>(late.end() - early.first, UINT32_MAX);
  if (index + 2 == size_) end_ = early.end();
  early.has_last = late.has_last;
  if (!early.length_declared) early.length = capped_sum(early.length, late.length);
  if (late.start.frame < early.start.frame) early.start = late.start;
  if (early.details && late.details) {
    if (early.details->last.frame > late.details->last.frame)
      late.details->last = early.details->last;
    late.details->leading_bytes = std::move(early.details->leading_bytes);
    late.details->cut |= early.details->cut;
    add_transit(late.details->transit, early.details->transit);
  }
  if (late.details) early.details = std::move(late.details);

  if (index < --size_ / 2) {
    for (std::uint32_t i = index + 1; i > 0; --i) at(i) = std::move(at(i - 1));
    ++head_;
  } else {
    for (std::uint32_t i = index + 1; i < size_; ++i) at(i) = std::move(at(i + 1));
  }
}

bool MessageAssembler::unfinished_ends_by(Sequence end) {
  // A gap that is acknowledged will not be filled, so the pieces on either side can be joined.
  while (size_ > 1 && at(1).first <= end && at(0).is_continued_by(at(1))) join(0);
  return at(0).end() <= end && (at(0).has_last || (size_ > 1 && at(1).first <= end));
}

PendingMessage&& MessageAssembler::take_oldest() {
  while (size_ > 1 && at(0).is_continued_by(at(1))) join(0);
  PendingMessage& message = at(0);
  ++head_;
  if (--size_ == 0) {
    span_guessed_ = false;
    // Starting over keeps a short queue in the cache lines that it has just used.
    head_ = 0;
  }
  reads_waiting_ -= message.verb == Verb::read ? 1 : 0;
  message.follows_gap = message.first > taken_through_;
  taken_through_ = message.end();
  return std::move(message);
}

Sequence MessageAssembler::span_doubt() const {
  return span_guessed_ ? at(size_ - 1).length / smallest_mtu : 0;
}

Sequence MessageAssembler::fit_read_before(Sequence next) {
  // It took as many PSNs as the smallest MTU that the jump leaves room for.
  PendingMessage& read = at(size_ - 1);
  const auto room = static_cast<std::uint32_t>(next - read.first);
  for (std::uint32_t mtu = largest_mtu; mtu >= smallest_mtu; mtu /= 2) {
    const std::uint32_t span = read.length == 0 ? room : read_span(read.length, mtu);
    if (span <= room && span > read.span) read.span = span;
  }
  return end_ = read.end();
}

std::optional<Sequence> MessageAssembler::fit_read_to(Sequence response, bool is_last,
                                                      std::uint32_t mtu) {
  if (!span_guessed_ || response < at(size_ - 1).first) return std::nullopt;
  PendingMessage& read = at(size_ - 1);
  const bool length_known = read.length != 0;
  read.span = length_known && !is_last
                  ? read_span(read.length, mtu)
                  : std::min<Sequence>(response + 1 - read.first, longest_span);
  span_guessed_ = !length_known && !is_last;
  return end_ = read.end();
}

void MessageAssembler::check_invariants() const {
  invariant(size_ <= queue_.capacity(), "the messages fit their queue");
  invariant(!span_guessed_ || (size_ != 0 && at(size_ - 1).verb == Verb::read),
            "only the latest READ's span is a guess");
  // Looking at all of a long queue for each packet would cost the square of its length.
  constexpr std::uint32_t most_checked = 64;
  if (size_ > most_checked) return;
  Sequence reached = taken_through_;
  std::uint32_t reads = 0;
  for (std::uint32_t index = 0; index < size_; ++index) {
    const PendingMessage& message = at(index);
    invariant(message.first >= reached && message.span != 0, "messages are in order and apart");
    reached = message.end();
    reads += message.verb == Verb::read ? 1 : 0;
  }
  invariant(reached == end_, "the latest message's end is up to date");
  invariant(reads == reads_waiting_, "the READs that wait are counted");
}

}  // namespace rdmascope
