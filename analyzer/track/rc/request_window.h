#pragma once

#include <algorithm>
#include <cstdint>

#include "base/invariant.h"
#include "track/rc/psn_window.h"

namespace rdmascope {

/// A stream's requests, and how far the responder has acknowledged them.
///
/// requested() <= next() always holds. acked() may lie on either side of both, since a capture can
/// miss requests, or store an ACK ahead of them.
class RequestWindow : public PsnWindow {
 public:
  /// `first` is the PSN that has sequence 0.
  RequestWindow(HistoryBudget& budget, Psn first) : PsnWindow{budget}, first_{first} {}

  Psn psn_of(Sequence sequence) const { return first_ + sequence; }
  Psn next_psn() const { return psn_of(next()); }
  Sequence sequence_of(Psn psn) const { return next() + (psn - next_psn()); }

  /// Everything before this is acknowledged.
  Sequence acked() const { return acked_; }
  /// How far requests in the capture have got. Responses alone may have taken next() further.
  Sequence requested() const { return requested_; }
  bool has_outstanding() const { return acked_ < next(); }
  /// The most PSNs that were ever outstanding, which is a floor for the sender's window.
  Sequence most_outstanding() const { return most_outstanding_; }
  /// How many requests were first seen after a response had acknowledged them.
  Sequence acked_early() const { return acked_early_; }
  std::uint32_t bytes_in_flight() const { return bytes() - acked_bytes_; }

  /// Takes the request numbered next(), which uses `span` PSNs. With `await_ack`, it is remembered
  /// until it is acknowledged.
  void add(const Packet& packet, std::uint32_t span, bool await_ack) {
    const Sequence sequence = next();
    append(packet, await_ack ? acked_ : sequence);
    note_requested(sequence + span);
    most_outstanding_ =
        std::max<std::uint32_t>(most_outstanding_, std::max<Sequence>(sequence + 1 - acked_, 0));
    if (sequence >= acked_) return;
    acked_bytes_ = bytes();
    ++acked_early_;
  }
  /// A request accounts for the PSNs up to `end`.
  void note_requested(Sequence end) {
    advance_to(end);
    requested_ = std::max(requested_, end);
  }
  /// The requests up to `end` are known to have been sent only from the packet seen at `moment`.
  void miss_up_to(Sequence end, Moment moment, std::optional<std::uint16_t> ip_id = {}) {
    open_gap(next(), end, moment, ip_id);
    acknowledge(acked_);
  }

  /// Moves acked() on to `end`. Returns whether that covers requests that were not captured.
  bool advance_acked(Sequence end) {
    const bool unseen = acknowledge(end) || end > next();
    if (end >= next()) {
      acked_bytes_ = bytes();
    } else if (const SentPacket* last = find(end - 1); last != nullptr && !last->resent) {
      acked_bytes_ = last->bytes_through;
    }
    acked_ = end;
    return unseen;
  }

  /// Takes back what responses alone had shown, as they were another stream's.
  void retreat_to_requested() {
    retreat(requested_);
    acked_ = std::min(acked_, requested_);
  }
  /// Takes back every acknowledgement, for the same reason.
  void forget_acknowledgements() {
    retreat_to_requested();
    acked_ = 0;
    acked_bytes_ = acked_early_ = 0;
  }
  /// ACKs were out of sight so far, so what seemed outstanding says nothing of the window.
  void forget_most_outstanding() { most_outstanding_ = 0; }

  void check_invariants() const {
    PsnWindow::check_invariants();
    invariant(0 <= requested_ && requested_ <= next(), "requests never get past the window's end");
    invariant(acked_ >= 0, "nothing before the stream's start counts as acknowledged");
  }

 private:
  Sequence acked_ = 0;
  Sequence requested_ = 0;
  Psn first_;
  std::uint32_t acked_bytes_ = 0;
  std::uint32_t most_outstanding_ = 0;
  std::uint32_t acked_early_ = 0;
};

}  // namespace rdmascope
