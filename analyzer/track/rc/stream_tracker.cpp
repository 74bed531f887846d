// StreamTracker: its start and end, and what pairing asks of it.
#include "track/rc/stream_tracker.h"

#include <cstdlib>
#include <numeric>

#include "wire/infiniband/bth.h"

namespace rdmascope {
namespace {

/// A response this close to a stream's PSNs may be to requests that were not captured.
constexpr Sequence near_distance = 1024;
constexpr Sequence most_skew = 64;
constexpr Sequence widest_window = 65'536;
/// Tearing a QP down and setting one up takes longer than this.
constexpr Nanos reconnect_time = 2 * millisecond;

}  // namespace

StreamTracker::StreamTracker(TransportBooks& books, HostLink& link, Stream& stream, Psn first)
    : books_{books},
      link_{link},
      last_{stream.span.first},
      last_request_time_{last_.time},
      first_{first},
      id_{stream.id},
      src_port_{stream.src_port},
      ttl_{stream.ttl},
      reliable_{stream.transport != Transport::uc},
      stream_{stream} {
  ++link.streams;
}

Position StreamTracker::position() const { return {last_, acked_, requests_.next, data_packets_}; }

Recovery& StreamTracker::recovery() {
  if (!recovery_) recovery_ = std::make_unique<Recovery>(books_, link_, stream_);
  return *recovery_;
}

Fit StreamTracker::fit(const Packet& response, const OpcodeInfo& info) const {
  const Sequence sequence = sequence_of(response.psn);
  const Sequence slack =
      span_guessed_ && !messages_.empty() ? messages_.back().length / smallest_mtu : 0;
  const Message* message = messages_.covering(sequence);
  const bool is_read = message != nullptr
                           ? message->verb == Verb::read
                           : sequence >= requests_.next && sequence < requests_.next + slack;
  if (info.transport != stream_.transport && stream_.transport != Transport::xrc) return Fit::none;
  if (info.role == Role::read_response && is_read) return Fit::exact;
  const Sequence oldest = std::max<Sequence>(acked_, requests_.next - widest_window);
  if (sequence < oldest - near_distance || sequence >= requests_.next + near_distance)
    return Fit::none;
  if (sequence < 0 && acked_ == 0) return Fit::earlier;
  if (sequence < oldest - 1 || sequence >= requests_.next) return Fit::near;

  const Sent* sent = requests_.find(sequence);
  if (sent == nullptr || response.syndrome >= 0x20) return Fit::exact;
  const OpcodeInfo& request = opcode_info(sent->opcode);
  if (info.role == Role::read_response) return request.verb == Verb::other ? Fit::exact : Fit::near;
  const bool same_kind = (info.verb == Verb::atomic) == (request.verb == Verb::atomic) && !is_read;
  return same_kind && (sent->ack_request || request.last) ? Fit::exact : Fit::near;
}

Restart StreamTracker::restart_by(const Packet& request, const OpcodeInfo& info) const {
  const Sequence sequence = sequence_of(request.psn);
  const Sequence jump = sequence - requests_.next;
  const Nanos pause = request.time - last_.time;
  const Sequence slack =
      span_guessed_ && !messages_.empty() ? messages_.back().length / smallest_mtu : 0;
  if (jump >= 0 && jump <= slack) return Restart::no;
  if (jump > far_jump + slack || sequence < std::min(acked_, requests_.next - far_jump) - far_jump)
    return Restart::yes;
  if (!info.first || pause < reconnect_time) return Restart::no;
  if (ended_ && (sequence < acked_ || jump > 0)) return Restart::yes;

  const bool new_port = request.src_port != src_port_ && !stream_.src_port_varies;
  const bool distant = sequence < -near_distance || jump > near_distance;
  if (!reliable_)
    return jump < 0 || new_port || (distant && pause > second) ? Restart::yes : Restart::no;
  if (response_packets_ == 0) {
    const bool elsewhere = distant || (new_port && sequence <= 0) || jump < -widest_window;
    return elsewhere && pause > 100 * millisecond ? Restart::yes : Restart::no;
  }
  if (sequence >= acked_ && jump < 0) return Restart::no;
  if (new_port && !has_outstanding()) return Restart::yes;
  return recovering_ && recovery_->stuck_on(sequence) ? Restart::no : Restart::perhaps;
}

bool StreamTracker::msn_starts_over(const Packet& response, std::uint32_t messages) const {
  const std::int32_t step = Psn{response.msn()} - Psn{msn_};
  // Some senders never fill the MSN in.
  if (response.msn() == 0 && msn_ == 0) return sequence_of(response.psn) < -near_distance;
  return response.msn() <= messages && (step < 0 || (step == 0 && lies_outside(response.psn)));
}

bool StreamTracker::disowns_responses(const Packet& request, const OpcodeInfo& info) {
  const Sequence sequence = sequence_of(request.psn);
  if (!responses_ || sequence < requested_ || sequence >= requests_.next || recovering_)
    return false;
  // A response that is stored a little ahead of its request leaves a hole for it.
  const bool has_place =
      requests_.hole_at(sequence) != nullptr || requests_.find(sequence) != nullptr;
  const Sequence span = info.verb == Verb::read ? read_span(request.dma_length) : 1;
  const bool contradicts =
      !has_place || (sequence == requested_ && requests_.next - sequence > span + most_skew);
  if (!contradicts) return false;
  requests_.retreat(requested_);
  acked_ = std::min(acked_, requested_);
  cursor_ = requested_;
  responses_->close(books_.budget);
  responses_.reset();
  stream_.pairing = Pairing::unpaired;
  stream_.src_qp.reset();
  return true;
}

void StreamTracker::assume_acknowledged(Psn psn, bool all_answered) {
  requests_.acknowledge(std::min(sequence_of(psn) + 1, requests_.next));
  all_answered_ = all_answered;
}

void StreamTracker::close() {
  if (acked_ > requests_.next && !span_guessed_) {
    const Packet end{.time = last_.time, .frame = last_.frame};
    requests_.skip(requests_.next, acked_, end, false);
    requests_.acknowledge(acked_);
  }
  Trouble trouble =
      recovery_ ? recovery_->close(position(), all_answered_) : Trouble{.stream = id_};
  for (PsnWindow* lane : {&requests_, responses_.get()}) {
    if (lane == nullptr) continue;
    const PsnWindow::Outcome outcome = lane->close(books_.budget);
    trouble.late_originals.add(outcome.late);
    trouble.capture_missed.add(outcome.missed);
    trouble.undetermined.add(outcome.undetermined);
  }
  books_.budget.give_back(messages_.capacity(), sizeof(Message));
  if (!reliable_ && trouble.undetermined) {
    trouble.setbacks[LossCause::unreliable_gap].events = std::exchange(trouble.undetermined, {});
  }
  books_.ledger.totals.reordered_packets += trouble.late_originals.count;
  books_.ledger.totals.capture_missed_packets += trouble.capture_missed.count;
  if (!trouble.setbacks.empty() || trouble.late_originals || trouble.capture_missed ||
      trouble.undetermined) {
    books_.facts.troubles.push_back(std::move(trouble));
  }

  stream_.span.last = last_;
  stream_.response_packets += response_packets_;
  stream_.packets = request_packets_ + stream_.response_packets;
  std::copy(messages_by_verb_.begin(), messages_by_verb_.end(), stream_.messages_by_verb.begin());
  stream_.messages =
      std::accumulate(messages_by_verb_.begin(), messages_by_verb_.end(), std::uint64_t{0});
  stream_.payload_bytes += payload_bytes_;
  stream_.largest_message = largest_message_;
  stream_.most_bytes_in_flight = most_in_flight_;
  stream_.path_mtu = mtu_ <= largest_mtu ? mtu_ : 0;
  stream_.ack_latency = ack_latency_.summary();
  stream_.mean_completion =
      completions_ != 0 ? completion_time_ / static_cast<Nanos>(completions_) : 0;
  stream_.longest_completion = longest_completion_;

  TimeSpent& spent = stream_.time_spent;
  Nanos rest = stream_.span.duration();
  spent.idle = idle_;
  for (Nanos* part : {&spent.rnr_wait, &spent.timeout, &spent.nak_recovery, &spent.idle}) {
    *part = std::min(*part, rest);
    rest -= *part;
  }
  spent.sending = rest;
}

}  // namespace rdmascope
