// One direction's run of numbered data packets: a stream's requests, or its READ responses. It
// tells a new packet from a copy, a late original and a resend.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/prefetch.h"
#include "track/ledger.h"
#include "track/rc/history.h"
#include "track/rc/psn_gaps.h"

namespace rdmascope {

/// What the feedback seen so far says of a packet with an old PSN.
struct Expectation {
  /// A NAK, a repeated READ or the replay under way calls for just this PSN.
  bool wanted = false;
  /// It lies in a range that the receiver asked for again.
  bool asked = false;
  /// It follows a silence as long as a timeout.
  bool after_silence = false;
  /// It may be sent again with no NAK: a READ or an atomic whose response has passed, or a response
  /// to a repeated READ. A copy would have come at once.
  bool repeatable = false;
  /// The receiver has it, or never asks for anything.
  bool needless = false;
};

struct OldPacket {
  enum Kind : std::uint8_t {
    copy,
    /// An original that the network delayed.
    late,
    /// An original that only the capture stored out of order, or whose place in the order is
    /// unknown.
    misplaced,
    resend,
  };
  Kind kind = resend;
  /// This PSN had not been seen before.
  bool first_sighting = false;
  /// It had, but the replay before this one left it out.
  bool was_skipped = false;
  /// The packet last taken for a resend of this PSN was in fact its late original.
  bool earlier_was_late = false;
  /// Packets just taken for late originals that this one shows to be the start of a replay.
  std::uint32_t also_resent = 0;
  /// When it was last seen, or found missing.
  Moment before;
};

class PsnWindow {
  /// First, so that its room does not part the members that every packet touches.
  PacketRing ring_;

 public:
  Sequence next = 0;

  const Sent* find(Sequence sequence) const {
    return sequence < next && next - sequence < Sent::period ? ring_.find(sequence) : nullptr;
  }
  PsnGap* hole_at(Sequence sequence) {
    return oddities_ ? oddities_->holes.find(sequence) : nullptr;
  }
  std::uint32_t bytes() const { return bytes_; }
  Sequence capacity() const { return ring_.capacity(); }
  const Sent& slot_of(Sequence sequence) const { return ring_.slot(sequence); }
  void prefetch_oddities() const { prefetch<3 * cache_line>(oddities_.get()); }

  /// Takes the packet numbered `next`. Entries from `needed` on are kept if the budget allows.
  void append(const Packet& packet, Sequence needed, HistoryBudget& budget) {
    const Sent& oldest = ring_.slot(next);
    // Copies trail their originals, which may be acknowledged by then.
    if (oldest.frame != 0 &&
        (next - ring_.capacity() >= needed || packet.time - oldest.time < copy_lag)) [[unlikely]] {
      make_room(budget);
    }
    bytes_ += packet.payload_length;
    write(next, packet);
    ids_rise_ = static_cast<std::int16_t>(packet.ip_id - last_id_) > 0 && originals_ != 0;
    ids_vary_ = originals_ == 0 ? packet.ip_id > 1 : packet.ip_id != last_id_;
    last_id_ = packet.ip_id;
    last_ = next++;
    ++originals_;
  }

  /// Notes that PSNs [begin, end) were passed over, as `packet` shows.
  void skip(Sequence begin, Sequence end, const Packet& packet, bool same_lane);
  /// Notes that a replay left out PSNs [begin, end).
  void pass_over(Sequence begin, Sequence end);
  /// Takes a packet numbered below `next`.
  OldPacket revisit(Sequence sequence, const Packet& packet, Expectation expectation,
                    Ledger& ledger);
  /// Takes back the PSNs from `sequence` on.
  void retreat(Sequence sequence) {
    next = sequence;
    if (oddities_) oddities_->holes.drop_from(sequence);
  }
  /// Accounts for a PSN that no packet of this lane takes.
  void excuse(Sequence sequence) {
    if (oddities_) oddities_->holes.fill(sequence);
  }
  bool acknowledge(Sequence end) { return has_holes_ && oddities_->holes.acknowledge(end); }
  /// Acknowledges the holes that were seen before `frame`.
  void acknowledge_seen_before(FrameNumber frame) {
    if (oddities_) acknowledge(oddities_->holes.first_seen_from(frame, next));
  }

  struct Outcome {
    Sightings late;
    Sightings missed;
    Sightings undetermined;
  };
  Outcome close(HistoryBudget& budget);

 private:
  static constexpr Nanos copy_lag = 100 * microsecond;

  /// Most lanes never need these.
  struct Oddities {
    PsnGaps holes;
    Sightings late;
    /// PsnGaps filled in a row with no NAK in sight: late originals, unless a replay continues
    /// them.
    std::vector<Moment> doubtful;
    std::uint32_t doubtful_misplaced = 0;
    std::uint64_t copies = 0;
  };

  Oddities& oddities();
  [[gnu::noinline]] void make_room(HistoryBudget& budget);
  void write(Sequence sequence, const Packet& packet) {
    ring_.slot(sequence) = Sent{.time = packet.time,
                                .frame = packet.frame,
                                .bytes_through = bytes_,
                                .tag = Sent::tag_of(sequence),
                                .ip_id = packet.ip_id,
                                .size = static_cast<std::uint16_t>(packet.payload_length),
                                .opcode = packet.opcode,
                                .damaged = packet.damaged(),
                                .ack_request = packet.ack_request};
  }
  bool doubled() const { return oddities_ && oddities_->copies * 4 > originals_; }
  bool is_copy(const Sent& earlier, Sequence sequence, const Packet& packet,
               Expectation expectation) const;
  bool is_late_copy(const Packet& packet, Expectation expectation, const Totals& totals) const;
  OldPacket seen_again(Sent& earlier, Sequence sequence, const Packet& packet,
                       Expectation expectation);
  OldPacket seen_first(const std::optional<PsnGap>& hole, Sequence sequence, const Packet& packet,
                       Expectation expectation);
  void settle_doubtful();
  std::uint32_t doubtful_were_resent(Ledger& ledger);

  std::unique_ptr<Oddities> oddities_;
  /// Of the latest packet that was no copy.
  Sequence last_ = -1;
  std::uint32_t originals_ = 0;
  std::uint32_t bytes_ = 0;
  std::uint16_t last_id_ = 0;
  bool ids_vary_ = false;
  bool ids_rise_ = false;
  bool has_holes_ = false;
};

}  // namespace rdmascope
