// The responses to a stream's READs. Nothing acknowledges them, so a lost one shows only when the
// requester repeats its READ from that PSN on.
#pragma once

#include <optional>

#include "track/rc/message_assembler.h"
#include "track/rc/psn_window.h"

namespace rdmascope {

class ReadTracker {
 public:
  /// What a repeated READ says was lost.
  struct Loss {
    /// When the response passed, or was found missing; frame 0 if unknown.
    Moment since;
    /// Of the response, if it passed the tap.
    std::optional<std::uint32_t> size;
    std::optional<LossCause> cause;
  };

  explicit ReadTracker(HistoryBudget& budget) : responses_{budget, before_any} {}

  PsnWindow& responses() { return responses_; }
  const PsnWindow& responses() const { return responses_; }
  bool has_responses() const { return responses_.next() != before_any; }
  bool is_new(Sequence response) const { return response >= responses_.next(); }

  /// `packet` shows that the responses up to `end` were sent. Returns whether any that the waiting
  /// READs call for are missing.
  bool expect_up_to(Sequence end, const MessageAssembler& messages, const Packet& packet);
  /// Takes a response that is_new().
  void add(Sequence sequence, const Packet& packet);
  /// Whether a new response is the one that a READ resumed half-way asks for. If so it must have
  /// been sent before, and lost before the tap.
  bool resumes_read(Sequence sequence, bool is_last);
  /// Takes any other response.
  OldPacket revisit(Sequence sequence, const Packet& packet, bool hosts_doubled, FrameLog* notes);

  /// `resumed` says that no request of its own had this PSN, so it lies inside an earlier READ.
  /// `last_activity` stands in where no response gives a time.
  Loss loss_behind(Sequence repeated_read, bool after_silence, bool resumed, Moment last_activity);
  /// The requester has gone back, so the next repeated READ starts a new run.
  void on_rewind() { due_ = none; }
  void on_repeated_read(Sequence begin, Sequence end, FrameNumber frame);
  /// Responses are resent from `begin` on, although no repeated READ is in the capture.
  void assume_repeated_read(Sequence begin);
  void on_resent_response(Sequence sequence) { due_ = sequence + 1; }
  bool was_asked_again(Sequence sequence) const {
    return sequence >= asked_begin_ && sequence < asked_end_;
  }
  /// Of the latest repeated READ; 0 if it was not captured.
  FrameNumber asked_in() const { return asked_in_; }

  void check_invariants() const;

 private:
  static constexpr Sequence before_any = -2 * far_jump;
  static constexpr Sequence none = INT64_MAX;

  PsnWindow responses_;
  /// The responses that have been asked for again, and the one of them that is due next.
  Sequence asked_begin_ = none;
  Sequence asked_end_ = 0;
  Sequence due_ = none;
  FrameNumber asked_in_ = 0;
  /// They are the end of a READ whose first responses passed the tap.
  bool asked_for_tail_ = false;
};

}  // namespace rdmascope
