#include "track/iwarp/iwarp_messages.h"

#include <algorithm>
#include <utility>

namespace rdmascope {
namespace {

/// Adapters allow some hundreds, so it takes a capture without the responses to reach this.
constexpr std::size_t most_unanswered_messages = 1024;

}  // namespace

bool IwarpMessages::Pending::is_continued_by(ddp::Header header) const {
  if (header.row().verb != verb) return false;
  // Past a gap, nothing tells the rest of a WRITE from another one to the same buffer.
  return header.tagged() ? header.stag() == tag && header.offset() == due : header.msn() == tag;
}

bool IwarpMessages::Pending::is_answered_by(const Fpdu& response) const {
  const ddp::Header header = response.header();
  if (header.row().verb != verb) return false;
  if (!tag) return true;
  if (!header.tagged()) {
    const Bytes body = response.body();
    return body.size() < 4 || read<rdmap::atomic::answered_id>(body.data()) == tag;
  }
  if (length == 0) return response.body_length() == 0;
  return header.stag() == tag &&
         (header.offset() == due || header.offset() - due < length - bytes_seen);
}

IwarpMessages::Pending IwarpMessages::begin(const Fpdu& fpdu, bool after_break) {
  const ddp::Header header = fpdu.header();
  const rdmap::OpcodeRow& row = header.row();
  const std::uint8_t* body = fpdu.body().data();
  Pending message{.verb = row.verb, .follows_gap = after_break};
  if (header.tagged()) {
    message.tag = message.stag = header.stag();
    message.due = message.offset = header.offset();
    // A tagged FPDU does not say whether it is its message's first.
    message.has_gap = after_break;
  } else if (row.has_payload) {
    message.tag = header.msn();
    if (row.invalidates) message.invalidated_key = read<rdmap::invalidate_stag>(header.data());
  } else if (fpdu.body().size() < fpdu.body_length()) {
    // The rest of its header is not in the capture.
  } else if (row.verb == Verb::read) {
    message.length = read<rdmap::read_size>(body);
    message.stag = read<rdmap::source_stag>(body);
    message.offset = read<rdmap::source_offset>(body);
    message.tag = read<rdmap::sink_stag>(body);
    message.due = read<rdmap::sink_offset>(body);
  } else if (row.verb == Verb::atomic) {
    message.length = sizeof(std::uint64_t);
    message.stag = read<rdmap::atomic::stag>(body);
    message.offset = read<rdmap::atomic::offset>(body);
    message.tag = read<rdmap::atomic::id>(body);
  } else {
    // Verbs carry four of its eight bytes.
    message.immediate = load_be32(body);
  }
  return message;
}

void IwarpMessages::take_in(Pending& message, const FramedFpdu& fpdu, bool is_first) const {
  message.span.include(fpdu.span);
  message.cut |= fpdu.cut;
  message.has_gap |= fpdu.has_hole;
  const ddp::Header header = fpdu.header();
  if (!header.row().has_payload) return;
  const std::uint64_t offset = header.tagged() ? header.offset() : header.message_offset();
  if (is_first) message.leading_bytes = fpdu.leading_bytes;
  if (message.leading_bytes.size() > audience_.bytes_of(message.verb))
    message.leading_bytes.resize(audience_.bytes_of(message.verb));
  message.due = offset + fpdu.body_length();
  message.bytes_seen += fpdu.body_length();
}

void IwarpMessages::on_request(const FramedFpdu& fpdu) {
  const ddp::Header header = fpdu.header();
  if (!sending_ && !audience_.wants(header.row().verb)) return;
  const bool after_break = std::exchange(after_break_, false);
  if (sending_ && !sending_->is_continued_by(header)) give_up_sending();
  const bool is_new = !sending_;
  Pending& message = is_new ? sending_.emplace(begin(fpdu, after_break)) : *sending_;
  const bool is_send = !header.tagged() && header.row().has_payload;
  if (is_send) message.has_gap |= header.message_offset() != message.due;
  take_in(message, fpdu, is_new && !message.has_gap);
  if (header.row().has_payload) {
    message.length = is_send ? message.due : message.bytes_seen;
    if (!header.last()) return;
  }
  if (message.verb == Verb::read || message.verb == Verb::atomic) {
    if (unanswered_.size() == most_unanswered_messages) give_up_oldest_request();
    unanswered_.push_back(std::move(message));
  } else {
    deliver(message);
  }
  sending_.reset();
}

void IwarpMessages::on_response(const FramedFpdu& fpdu) {
  const auto found = std::find_if(unanswered_.begin(), unanswered_.end(),
                                  [&](const Pending& each) { return each.is_answered_by(fpdu); });
  if (found == unanswered_.end()) return;
  // Responses come in the order of their requests, so those of earlier ones were missed.
  for (auto earlier = found - unanswered_.begin(); earlier > 0; --earlier) give_up_oldest_request();

  Pending& message = unanswered_.front();
  const ddp::Header header = fpdu.header();
  const bool follows_on =
      message.tag ? !header.tagged() || message.length == 0 || header.offset() == message.due
                  : !fpdu.follows_break;
  message.has_gap |= !follows_on;
  take_in(message, fpdu, follows_on && message.bytes_seen == 0);
  if (!message.tag && header.tagged()) message.length = message.bytes_seen;
  if (!header.last()) return;
  message.has_gap |= header.tagged() && message.bytes_seen < message.length;
  deliver(message, fpdu.span.last);
  unanswered_.pop_front();
}

void IwarpMessages::give_up_sending() {
  if (!sending_) return;
  sending_->has_gap = true;
  deliver(*sending_);
  sending_.reset();
}

void IwarpMessages::give_up_oldest_request() {
  unanswered_.front().has_gap = true;
  deliver(unanswered_.front());
  unanswered_.pop_front();
}

void IwarpMessages::finish() {
  while (!unanswered_.empty()) give_up_oldest_request();
  give_up_sending();
}

void IwarpMessages::deliver(const Pending& message, Moment completed) {
  router_.deliver(MessageEvent{.stream = stream_,
                               .src_qp = stream_.src_port,
                               .verb = message.verb,
                               .length = static_cast<std::uint32_t>(
                                   std::min<std::uint64_t>(message.length, UINT32_MAX)),
                               .rkey = message.stag,
                               .virtual_address = message.offset,
                               .immediate = message.immediate,
                               .invalidated_key = message.invalidated_key,
                               .first = message.span.first,
                               .last = message.span.last,
                               .completed = completed,
                               .leading_bytes = message.leading_bytes,
                               .has_gap = message.has_gap,
                               .follows_gap = message.follows_gap,
                               .cut = message.cut,
                               .round_trip = round_trip_},
                  audience_);
}

}  // namespace rdmascope
