#include "track/rc/psn_window.h"

#include "base/invariant.h"
#include "track/rc/copy_filter.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_doubtful = 4096;
/// No network holds a packet back for longer.
constexpr Nanos longest_delay = 50 * millisecond;

/// Whether `id` lies strictly between two IP IDs that are close enough for that to mean something.
bool id_between(std::uint16_t before, std::uint16_t id, std::uint16_t after) {
  const auto width = static_cast<std::uint16_t>(after - before);
  const auto place = static_cast<std::uint16_t>(id - before);
  return width < 0x2000 && place > 0 && place < width;
}

}  // namespace

PsnWindow::Disorder& PsnWindow::disorder() {
  if (!disorder_) disorder_ = std::make_unique<Disorder>();
  return *disorder_;
}

void PsnWindow::grow() {
  constexpr std::uint32_t fewest = 1 << SentPacket::implied_bits;
  static_assert(fewest <= HistoryBudget::free_entries);
  const std::uint32_t count = ring_.capacity();
  ring_.grow_to(std::max(2 * count, fewest), [&](std::span<SentPacket> larger) {
    for (std::uint32_t i = 0; i < count; ++i) {
      const std::size_t index = ring_[i].tag << SentPacket::implied_bits | i % fewest;
      if (ring_[i].used) larger[index & (larger.size() - 1)] = ring_[i];
    }
  });
}

void PsnWindow::open_gap(Sequence begin, Sequence end, Moment moment,
                         std::optional<std::uint16_t> ip_id) {
  if (begin < end) {
    disorder().gaps.add({begin, end, moment, newest_id_, ip_id.value_or(newest_id_)});
    has_gaps_ = true;
  }
  advance_to(end);
}

void PsnWindow::retreat(Sequence sequence) {
  next_ = sequence;
  if (disorder_) disorder_->gaps.drop_from(sequence);
}

void PsnWindow::pass_over(Sequence begin, Sequence end) {
  constexpr Sequence most = 256;
  // A selective sender leaves packets out on purpose. Where every original passed the tap, that is
  // likelier than a loss that spares originals.
  if (!has_gaps_) return;
  for (Sequence each = begin; each < std::min(end, begin + most); ++each) {
    if (find(each) != nullptr) ring_[each].skipped = true;
  }
}

/// With no IP IDs, a short timer's first retry passes for a mirror's copy. But a stream that never
/// gets past its first packets keeps on repeating them.
bool PsnWindow::is_quick_retry(const SentPacket& earlier, Nanos lag,
                               Expectation expectation) const {
  constexpr Sequence first_packets = 64;
  constexpr Nanos shortest_timer = 8 * microsecond;
  return !ids_vary_ && !expectation.needless && next_ <= first_packets && lag >= shortest_timer &&
         lag <= likely_copy_window && (earlier.copied || (earlier.resent && !doubled()));
}

bool PsnWindow::is_copy(const SentPacket& earlier, Sequence sequence, const Packet& packet,
                        Expectation expectation) const {
  if (packet.ip_id != earlier.ip_id || packet.opcode != earlier.opcode) return false;
  const Nanos lag = std::abs(packet.time - earlier.time);
  if (doubled() && !earlier.copied) return lag <= sure_copy_window;
  if (expectation.wanted) return false;
  if (ids_vary_) return lag <= sure_copy_window;
  if (expectation.repeatable) return lag <= (sequence == last_ ? bare_copy_window : 0);
  if (is_quick_retry(earlier, lag, expectation)) return false;
  if ((earlier.filled_gap && !doubled()) || (expectation.asked && sequence != last_)) return false;
  // A mirror whose copies trail doubles every packet from the first on; a replay starts anywhere.
  const auto was_copied = [&](Sequence each) {
    return find(each) != nullptr && find(each)->copied;
  };
  const bool likely = expectation.needless || sequence == last_ || sequence <= 0 ||
                      was_copied(sequence - 1) || was_copied(sequence - 2);
  return !expectation.after_silence && lag <= (likely ? likely_copy_window : bare_copy_window);
}

/// For a PSN that has passed out of memory.
bool PsnWindow::is_late_copy(const Packet& packet, Expectation expectation) const {
  if (expectation.wanted) return false;
  const bool much_doubled = doubled() || expectation.hosts_doubled;
  const bool older = ids_rise_ && static_cast<std::int16_t>(packet.ip_id - last_id_) < 0;
  if (expectation.after_silence) return much_doubled && older;
  return much_doubled || (expectation.needless && (older || !ids_vary_));
}

OldPacket PsnWindow::seen_again(SentPacket& earlier, Sequence sequence, const Packet& packet,
                                Expectation expectation) {
  OldPacket result{.was_skipped = earlier.skipped, .before = moment_of(earlier)};
  if (is_copy(earlier, sequence, packet, expectation)) {
    earlier.copied = true;
    result.kind = OldPacket::copy;
    return result;
  }
  if (earlier.copied && is_quick_retry(earlier, packet.time - earlier.time, expectation))
    disorder().copies = 0;
  if (was_overtaken(packet, expectation) && sent_before(packet.ip_id, earlier.ip_id)) {
    // Its own resend came first.
    if (earlier.original_missing) {
      result.kind = OldPacket::late;
      disorder().late.add(packet.moment());
    }
    earlier.original_missing = earlier.filled_gap = false;
    return result;
  }
  if (earlier.filled_gap && !expectation.wanted && !expectation.asked &&
      !expectation.after_silence) {
    // A PSN that was missing, and was asked for once, has now come twice: it was never lost.
    const bool older = ids_rise_ && static_cast<std::int16_t>(packet.ip_id - earlier.ip_id) < 0;
    const bool overtaken = older || last_ != sequence;
    disorder().late.add(overtaken ? packet.moment() : result.before);
    earlier.filled_gap = earlier.original_missing = false;
    result.earlier_was_late = !overtaken;
    if (overtaken) {
      result.kind = OldPacket::late;
      return result;
    }
  }
  earlier.time = packet.time;
  earlier.ip_id = packet.ip_id;
  earlier.opcode = packet.opcode;
  earlier.resent = true;
  earlier.copied = earlier.filled_gap = earlier.skipped = false;
  earlier.damaged = packet.damaged();
  return result;
}

OldPacket PsnWindow::seen_first(const std::optional<PsnGap>& gap, Sequence sequence,
                                const Packet& packet, Expectation expectation) {
  OldPacket result{.first_sighting = true, .before = gap ? gap->seen : Moment{}};
  Disorder& state = disorder();
  const bool acknowledged = state.gaps.acknowledged(sequence);
  const bool sent_in_turn = gap && id_between(gap->id_before, packet.ip_id, gap->id_after);
  // A replay with holes of its own fills gaps out of turn, but with later IDs than those that the
  // originals left unused.
  const bool has_later_id = gap && sent_before(gap->id_after, packet.ip_id);
  const bool ids_unused = gap && static_cast<std::uint16_t>(gap->id_after - gap->id_before) > 1;
  state.sends_out_of_turn |= has_later_id && !ids_unused && !expectation.wanted &&
                             !expectation.asked && !expectation.after_silence;
  const bool sent_later =
      has_later_id && ids_unused && !state.sends_out_of_turn && !expectation.never_asked;
  const bool ids_rule_out_late = gap && ids_in_order_ >= enough_ids &&
                                 static_cast<std::uint16_t>(gap->id_after - gap->id_before) != 1;
  const bool prompted = expectation.wanted || expectation.asked || sent_later;
  const bool surely_late =
      sent_in_turn && !acknowledged && packet.time - gap->seen.time < longest_delay;
  if (surely_late && (prompted || expectation.after_silence)) {
    result.kind = OldPacket::late;
    state.late.add(packet.moment());
  } else if (!prompted && !expectation.after_silence) {
    result.kind = gap && !acknowledged ? OldPacket::late : OldPacket::misplaced;
    if (last_ != sequence - 1 || state.doubtful.size() >= most_doubtful) state.settle_doubtful();
    state.doubtful.push_back(packet.moment());
    state.doubtful_misplaced += result.kind == OldPacket::misplaced ? 1 : 0;
  }

  if (capacity() == 0) grow();
  // After a burst of losses the ring may be shorter than the gap that a replay fills.
  constexpr Sequence longest_replay = 4096;
  for (Sequence had = 0; had != capacity() && result.kind == OldPacket::resend &&
                         next_ - sequence > capacity() && next_ - sequence <= longest_replay;) {
    had = capacity();
    grow();
  }
  if (next_ - sequence <= capacity()) {
    write(sequence, packet);
    SentPacket& entry = ring_[sequence];
    entry.resent = result.kind == OldPacket::resend;
    entry.original_missing = entry.resent;
    // While an earlier gap is open the receiver discards this packet, and it must come again.
    entry.filled_gap = entry.resent && gap && gap->lost && !ids_rule_out_late &&
                       !has_gap_in(sequence - longest_replay, sequence);
  }
  return result;
}

void PsnWindow::Disorder::settle_doubtful() {
  for (const Moment moment : std::span{doubtful}.subspan(doubtful_misplaced)) late.add(moment);
  doubtful.clear();
  doubtful_misplaced = 0;
}

std::uint32_t PsnWindow::doubtful_were_resent(FrameLog* notes) {
  Disorder& state = *disorder_;
  const std::uint32_t count = state.doubtful.size();
  if (notes != nullptr) {
    for (const Moment moment : state.doubtful) {
      notes->edit(moment.frame, [](FrameNote& note) {
        note.marks = (note.marks & ~mark::out_of_order) | mark::retransmission;
      });
    }
  }
  state.doubtful.clear();
  state.doubtful_misplaced = 0;
  return count;
}

OldPacket PsnWindow::revisit(Sequence sequence, const Packet& packet, Expectation expectation,
                             FrameLog* notes) {
  Disorder& state = disorder();
  std::optional<PsnGap> gap = state.gaps.fill(sequence);
  SentPacket* earlier = gap || find(sequence) == nullptr ? nullptr : &ring_[sequence];
  // One that was asked for may just as well have passed out of the ring.
  if (!gap && earlier == nullptr && !expectation.wanted && !expectation.asked &&
      !expectation.after_silence)
    gap = state.gaps.fill_forgotten(sequence);
  OldPacket result;
  if (earlier != nullptr) {
    result = seen_again(*earlier, sequence, packet, expectation);
  } else if (!gap && is_late_copy(packet, expectation)) {
    result.kind = OldPacket::copy;
  } else if (gap || sequence < 0) {
    result = seen_first(gap, sequence, packet, expectation);
  }

  if (result.kind == OldPacket::copy) {
    ++state.copies;
    return result;
  }
  result.overtaken = was_overtaken(packet, expectation);
  if (!result.overtaken) newest_id_ = packet.ip_id;
  if (result.kind == OldPacket::resend && !state.doubtful.empty()) {
    const SentPacket* previous = find(last_);
    const bool continues =
        last_ == sequence - 1 && !expectation.wanted &&
        (previous == nullptr || moment_of(*previous).frame == state.doubtful.back().frame);
    if (continues) result.also_resent = doubtful_were_resent(notes);
    state.settle_doubtful();
  }
  last_ = sequence;
  ++originals_;
  return result;
}

GapFates PsnWindow::take_settled() {
  if (!disorder_) return {};
  return {std::exchange(disorder_->late, {}), disorder_->gaps.take_missed()};
}

GapFates PsnWindow::unsettled() const {
  if (!disorder_) return {};
  Disorder rest = *disorder_;
  rest.settle_doubtful();
  rest.gaps.close();
  return {rest.late, rest.gaps.take_missed(), rest.gaps.undetermined()};
}

void PsnWindow::forget() {
  ring_.release();
  disorder_.reset();
  has_gaps_ = false;
  originals_ = std::min<std::uint64_t>(originals_, 1);
}

void PsnWindow::check_invariants() const {
  invariant(!has_gaps_ || disorder_, "a window with gaps has their list");
  if (!disorder_) return;
  invariant(disorder_->doubtful_misplaced <= disorder_->doubtful.size(),
            "the misplaced packets are among the doubtful ones");
  disorder_->gaps.check_invariants(next_);
}

}  // namespace rdmascope
