// One direction's run of numbered data packets: a stream's requests, or its READ responses. It
// tells a new packet from a copy, a late original and a resend.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/frame_log.h"
#include "model/transport_facts.h"
#include "track/rc/history.h"
#include "track/rc/psn_gaps.h"
#include "wire/packet.h"

namespace rdmascope {

/// No window and no plausible run of capture drops is as wide as this.
inline constexpr Sequence far_jump = 1 << 18;

/// One PSN, as last seen.
struct SentPacket {
  /// Its place in the ring implies a sequence's lowest bits, and its tag holds those that follow.
  static constexpr int implied_bits = 4;
  /// Sequences this far apart have the same place and the same tag.
  static constexpr Sequence period = Sequence{1} << (implied_bits + 16);
  static std::uint16_t tag_of(Sequence sequence) { return sequence >> implied_bits; }

  Nanos time;
  /// The low half of the frame of its first sighting. PsnWindow::moment_of() gives the whole.
  std::uint32_t frame_bits;
  /// The window's payload bytes up to and including this packet, modulo 2^32.
  std::uint32_t bytes_through;
  std::uint16_t tag;
  std::uint16_t ip_id;
  std::uint16_t size;
  std::uint8_t opcode;
  bool used : 1;
  bool damaged : 1;
  bool ack_request : 1;
  bool resent : 1;
  bool copied : 1;
  /// Its first sighting was taken for a resend.
  bool filled_gap : 1;
  /// The latest replay passed over it, so that resend was lost before the tap.
  bool skipped : 1;
  /// Only resends of it have been seen.
  bool original_missing : 1;
};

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
  /// Much of the traffic between these hosts is doubled.
  bool hosts_doubled = false;
  /// The stream's responses are in sight, and none so far was a NAK.
  bool never_asked = false;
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
  /// Its IP ID shows that a packet sent after it came first.
  bool overtaken = false;
  /// Packets just taken for late originals that this one shows to be the start of a replay.
  std::uint32_t also_resent = 0;
  /// When it was last seen, or found missing.
  Moment before;

  /// How many resends it adds to the count.
  std::uint32_t resends() const { return kind != resend || earlier_was_late ? 0 : 1 + also_resent; }
  std::uint16_t marks() const {
    return kind == copy     ? mark::duplicate
           : kind == late   ? mark::out_of_order
           : kind == resend ? mark::retransmission
                            : 0;
  }
};

class PsnWindow {
 public:
  explicit PsnWindow(HistoryBudget& budget, Sequence next = 0) : ring_{budget}, next_{next} {}

  /// One past the highest sequence known to have been sent.
  Sequence next() const { return next_; }
  /// Payload appended so far, modulo 2^32.
  std::uint32_t bytes() const { return bytes_; }
  Sequence capacity() const { return ring_.capacity(); }
  /// Null for a PSN that was never seen, or has passed out of memory.
  const SentPacket* find(Sequence sequence) const {
    if (sequence >= next_ || next_ - sequence >= SentPacket::period || ring_.empty())
      return nullptr;
    const SentPacket& entry = ring_[sequence];
    return entry.used && entry.tag == SentPacket::tag_of(sequence) ? &entry : nullptr;
  }
  Moment moment_of(const SentPacket& sent) const {
    return {latest_frame_ - static_cast<std::uint32_t>(latest_frame_ - sent.frame_bits), sent.time};
  }
  const SentPacket* address_of(Sequence sequence) const { return ring_.address_of(sequence); }
  PsnGap* gap_at(Sequence sequence) const {
    return disorder_ ? disorder_->gaps.find(sequence) : nullptr;
  }
  /// Whether any PSN was ever passed over.
  bool had_gaps() const { return has_gaps_; }
  bool has_gap_in(Sequence begin, Sequence end) const {
    return disorder_ && disorder_->gaps.any_in(begin, end);
  }

  /// Takes the packet numbered next(). Entries from `needed` on are kept if the budget allows.
  void append(const Packet& packet, Sequence needed) {
    if (ring_.empty() || must_keep(ring_[next_], needed, packet.time)) [[unlikely]]
      grow();
    bytes_ += packet.payload_length;
    write(next_, packet);
    ids_rise_ = static_cast<std::int16_t>(packet.ip_id - last_id_) > 0 && originals_ != 0;
    ids_vary_ = originals_ == 0 ? packet.ip_id > 1 : packet.ip_id != last_id_;
    const bool counts_up = static_cast<std::uint16_t>(packet.ip_id - last_id_ - 1) < id_reach;
    ids_in_order_ = counts_up ? std::min(ids_in_order_ + 1, 4 * enough_ids) : ids_in_order_ / 2;
    last_id_ = newest_id_ = packet.ip_id;
    last_ = next_++;
    ++originals_;
  }
  /// Takes a packet numbered below next(). `notes` may be null.
  OldPacket revisit(Sequence sequence, const Packet& packet, Expectation expectation,
                    FrameLog* notes);

  /// Moves on to `end`, past PSNs that no packet of this window takes.
  void advance_to(Sequence end) { next_ = std::max(next_, end); }
  /// Moves on to `end`, and notes that PSNs [begin, end) are missing. The packet seen at `moment`
  /// shows that; `ip_id` is its IP ID if it belongs to this window.
  void open_gap(Sequence begin, Sequence end, Moment moment,
                std::optional<std::uint16_t> ip_id = {});
  /// Notes that a replay left out PSNs [begin, end), if that shows them to be lost before the tap.
  void pass_over(Sequence begin, Sequence end);
  /// Takes back the PSNs from `sequence` on.
  void retreat(Sequence sequence);
  /// Takes a PSN out of its gap, since no packet of this window will have it.
  void excuse(Sequence sequence) {
    if (disorder_) disorder_->gaps.fill(sequence);
  }
  /// The receiver has all before `end`. Returns whether that covers a gap for the first time.
  bool acknowledge(Sequence end) { return has_gaps_ && disorder_->gaps.acknowledge(end); }
  /// Acknowledges the gaps that were seen before `frame`.
  void acknowledge_seen_before(FrameNumber frame) {
    if (disorder_) acknowledge(disorder_->gaps.first_seen_from(frame, next_));
  }

  /// The fates that have become certain since the last call.
  GapFates take_settled();
  /// What the rest would come to if no packet followed.
  GapFates unsettled() const;
  /// Frees all but its place in the sequence.
  void forget();
  void check_invariants() const;

 private:
  /// IP IDs further apart than this say nothing of which packet was sent first.
  static constexpr int id_reach = 0x1000;
  /// Random IDs hardly ever count up this many times in a row. One long jump is forgiven.
  static constexpr int enough_ids = 4;

  /// Most windows never see a packet out of turn, and so lack this.
  struct Disorder {
    PsnGaps gaps;
    Sightings late;
    /// Gaps filled in a row with no NAK in sight: late originals, unless a replay continues them.
    std::vector<Moment> doubtful;
    std::uint32_t doubtful_misplaced = 0;
    std::uint64_t copies = 0;
    /// An original has come for which no IP ID was left unused, so the IDs follow the order on the
    /// wire and not that of the PSNs.
    bool sends_out_of_turn = false;

    void settle_doubtful();
  };

  bool must_keep(const SentPacket& oldest, Sequence needed, Nanos now) const {
    // Copies trail their originals, which may be acknowledged by then.
    constexpr Nanos copy_lag = 100 * microsecond;
    return oldest.used && (next_ - capacity() >= needed || now - oldest.time < copy_lag);
  }
  [[gnu::noinline]] void grow();
  void write(Sequence sequence, const Packet& packet) {
    latest_frame_ = std::max(latest_frame_, packet.frame);
    ring_[sequence] = SentPacket{.time = packet.time,
                                 .frame_bits = static_cast<std::uint32_t>(packet.frame),
                                 .bytes_through = bytes_,
                                 .tag = SentPacket::tag_of(sequence),
                                 .ip_id = packet.ip_id,
                                 .size = static_cast<std::uint16_t>(packet.payload_length),
                                 .opcode = packet.opcode,
                                 .used = true,
                                 .damaged = packet.damaged(),
                                 .ack_request = packet.ack_request};
  }
  Disorder& disorder();
  bool doubled() const { return disorder_ && disorder_->copies * 4 > originals_; }
  bool is_quick_retry(const SentPacket& earlier, Nanos lag, Expectation expectation) const;
  bool is_copy(const SentPacket& earlier, Sequence sequence, const Packet& packet,
               Expectation expectation) const;
  /// Whether the IDs show that a packet with `id` was sent before one with `later`.
  bool sent_before(std::uint16_t id, std::uint16_t later, int reach = id_reach) const {
    return ids_in_order_ >= enough_ids && static_cast<std::uint16_t>(later - id - 1) < reach;
  }
  bool was_overtaken(const Packet& packet, Expectation expectation) const {
    // In a long silence a NIC's counter may come round to any value.
    return sent_before(packet.ip_id, newest_id_, expectation.after_silence ? 0x100 : id_reach);
  }
  bool is_late_copy(const Packet& packet, Expectation expectation) const;
  OldPacket seen_again(SentPacket& earlier, Sequence sequence, const Packet& packet,
                       Expectation expectation);
  OldPacket seen_first(const std::optional<PsnGap>& gap, Sequence sequence, const Packet& packet,
                       Expectation expectation);
  std::uint32_t doubtful_were_resent(FrameLog* notes);

  [[no_unique_address]] Ring<SentPacket> ring_;
  std::uint32_t bytes_ = 0;
  std::unique_ptr<Disorder> disorder_;
  Sequence next_;
  /// Of the latest packet that was no copy.
  Sequence last_ = -1;
  FrameNumber latest_frame_ = 0;
  std::uint64_t originals_ = 0;
  /// The IP ID of the highest PSN, and of the packet that was sent last.
  std::uint16_t last_id_ = 0;
  std::uint16_t newest_id_ = 0;
  std::uint8_t ids_in_order_ = 0;
  bool ids_vary_ = false;
  bool ids_rise_ = false;
  bool has_gaps_ = false;
};

}  // namespace rdmascope
