#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "track/iwarp/framed_fpdu.h"
#include "track/message_router.h"

namespace rdmascope {

/// Turns the FPDUs of one stream into message events. RDMAP acknowledges nothing, so a SEND or a
/// WRITE leaves with its last FPDU, and may overtake a READ that still awaits its response.
class IwarpMessages {
 public:
  IwarpMessages(const MessageRouter& router, const StreamIdentity& stream, MessageAudience audience)
      : router_{router}, stream_{stream}, audience_{audience} {}

  // Both take only FPDUs whose header suits their opcode.
  void on_request(const FramedFpdu& fpdu);
  void on_response(const FramedFpdu& fpdu);
  /// FPDUs from the requester may have been missed.
  void on_break() { after_break_ = true; }
  /// The requester has resent the TCP segment of frame `original`.
  void on_resend(Moment at, FrameNumber original) const {
    router_.deliver(ResendEvent{.stream = stream_.id, .at = at, .original = original}, audience_);
  }
  void set_round_trip(Nanos round_trip) { round_trip_ = round_trip; }
  /// Delivers what is unfinished.
  void finish();

  MessageAudience audience() const { return audience_; }

 private:
  struct Pending {
    Verb verb = Verb::other;
    std::uint64_t length = 0;
    std::uint32_t stag = 0;
    std::uint64_t offset = 0;
    std::optional<std::uint32_t> immediate;
    std::optional<std::uint32_t> invalidated_key;
    /// What its further FPDUs will name: an MSN, an STag, or an atomic's identifier. Absent if the
    /// request was cut.
    std::optional<std::uint32_t> tag;
    /// The offset at which its next FPDU is due.
    std::uint64_t due = 0;
    std::uint64_t bytes_seen = 0;
    Span span;
    std::vector<std::uint8_t> leading_bytes;
    bool has_gap = false;
    bool follows_gap = false;
    bool cut = false;

    bool is_continued_by(ddp::Header header) const;
    bool is_answered_by(const Fpdu& response) const;
  };

  static Pending begin(const Fpdu& fpdu, bool after_break);
  void take_in(Pending& message, const FramedFpdu& fpdu, bool is_first) const;
  void give_up_sending();
  void give_up_oldest_request();
  void deliver(const Pending& message, Moment completed = {});

  const MessageRouter& router_;
  StreamIdentity stream_;
  MessageAudience audience_;
  bool after_break_ = false;
  Nanos round_trip_ = 0;
  /// The SEND or WRITE whose last FPDU is still to come.
  std::optional<Pending> sending_;
  /// READs and atomics, oldest first.
  std::deque<Pending> unanswered_;
};

}  // namespace rdmascope
