#include "track/rc/psn_window.h"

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

PsnWindow::Oddities& PsnWindow::oddities() {
  if (!oddities_) oddities_ = std::make_unique<Oddities>();
  return *oddities_;
}

void PsnWindow::make_room(HistoryBudget& budget) {
  if (budget.allows_doubling(ring_.capacity(), sizeof(Sent))) ring_.grow();
}

void PsnWindow::skip(Sequence begin, Sequence end, const Packet& packet, bool same_lane) {
  const std::uint16_t id_after = same_lane ? packet.ip_id : last_id_;
  if (begin < end) {
    oddities().holes.add({begin, end, packet.moment(), last_id_, id_after});
    has_holes_ = true;
  }
  next = std::max(next, end);
}

void PsnWindow::pass_over(Sequence begin, Sequence end) {
  constexpr Sequence most = 256;
  for (Sequence each = begin; each < std::min(end, begin + most); ++each) {
    if (find(each) != nullptr) ring_.slot(each).skipped = true;
  }
}

bool PsnWindow::is_copy(const Sent& earlier, Sequence sequence, const Packet& packet,
                        Expectation expectation) const {
  if (packet.ip_id != earlier.ip_id || packet.opcode != earlier.opcode) return false;
  const Nanos lag = std::abs(packet.time - earlier.time);
  if (doubled() && !earlier.copied) return lag <= sure_copy_window;
  if (expectation.wanted) return false;
  if (ids_vary_) return lag <= sure_copy_window;
  if (expectation.repeatable) return lag <= (sequence == last_ ? bare_copy_window : 0);
  if ((earlier.filled_hole && !doubled()) || (expectation.asked && sequence != last_)) return false;
  // A mirror whose copies trail doubles every packet from the first on; a replay starts anywhere.
  const auto was_copied = [&](Sequence each) {
    return find(each) != nullptr && find(each)->copied;
  };
  const bool likely = expectation.needless || sequence == last_ || sequence <= 0 ||
                      was_copied(sequence - 1) || was_copied(sequence - 2);
  return !expectation.after_silence && lag <= (likely ? likely_copy_window : bare_copy_window);
}

/// For a PSN that has passed out of memory.
bool PsnWindow::is_late_copy(const Packet& packet, Expectation expectation,
                             const Totals& totals) const {
  if (expectation.wanted) return false;
  const bool much_doubled = doubled() || mostly_doubled(totals);
  const bool older = ids_rise_ && static_cast<std::int16_t>(packet.ip_id - last_id_) < 0;
  if (expectation.after_silence) return much_doubled && older;
  return much_doubled || (expectation.needless && (older || !ids_vary_));
}

OldPacket PsnWindow::seen_again(Sent& earlier, Sequence sequence, const Packet& packet,
                                Expectation expectation) {
  OldPacket result{.was_skipped = earlier.skipped, .before = {earlier.frame, earlier.time}};
  if (is_copy(earlier, sequence, packet, expectation)) {
    earlier.copied = true;
    result.kind = OldPacket::copy;
    return result;
  }
  if (earlier.filled_hole && !expectation.wanted && !expectation.after_silence) {
    // A PSN that was missing, and was asked for once, has now come twice: it was never lost.
    const bool older = ids_rise_ && static_cast<std::int16_t>(packet.ip_id - earlier.ip_id) < 0;
    const bool overtaken = older || last_ != sequence;
    oddities().late.add(overtaken ? packet.moment() : result.before);
    earlier.filled_hole = false;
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
  earlier.copied = earlier.filled_hole = earlier.skipped = false;
  earlier.damaged = packet.damaged();
  return result;
}

OldPacket PsnWindow::seen_first(const std::optional<PsnGap>& hole, Sequence sequence,
                                const Packet& packet, Expectation expectation) {
  OldPacket result{.first_sighting = true, .before = hole ? hole->seen : Moment{}};
  Oddities& odd = oddities();
  const bool acknowledged = odd.holes.acknowledged(sequence);
  const bool sent_in_turn = hole && id_between(hole->id_before, packet.ip_id, hole->id_after);
  const bool prompted = expectation.wanted || expectation.asked;
  const bool surely_late =
      sent_in_turn && !acknowledged && packet.time - hole->seen.time < longest_delay;
  if (surely_late && (prompted || expectation.after_silence)) {
    result.kind = OldPacket::late;
    odd.late.add(packet.moment());
  } else if (!prompted && !expectation.after_silence) {
    result.kind = hole && !acknowledged ? OldPacket::late : OldPacket::misplaced;
    if (last_ != sequence - 1 || odd.doubtful.size() >= most_doubtful) settle_doubtful();
    odd.doubtful.push_back(packet.moment());
    odd.doubtful_misplaced += result.kind == OldPacket::misplaced ? 1 : 0;
  }

  if (next - sequence <= ring_.capacity()) {
    write(sequence, packet);
    Sent& entry = ring_.slot(sequence);
    entry.resent = result.kind == OldPacket::resend;
    entry.filled_hole = entry.resent && hole && hole->lost;
  }
  return result;
}

void PsnWindow::settle_doubtful() {
  Oddities& odd = *oddities_;
  for (const Moment moment : std::span{odd.doubtful}.subspan(odd.doubtful_misplaced))
    odd.late.add(moment);
  odd.doubtful.clear();
  odd.doubtful_misplaced = 0;
}

std::uint32_t PsnWindow::doubtful_were_resent(Ledger& ledger) {
  Oddities& odd = *oddities_;
  const std::uint32_t count = odd.doubtful.size();
  if (ledger.log != nullptr) {
    for (const Moment moment : odd.doubtful) {
      ledger.log->edit(moment.frame, [](FrameNote& note) {
        note.marks = (note.marks & ~mark::out_of_order) | mark::retransmission;
      });
    }
  }
  odd.doubtful.clear();
  odd.doubtful_misplaced = 0;
  return count;
}

OldPacket PsnWindow::revisit(Sequence sequence, const Packet& packet, Expectation expectation,
                             Ledger& ledger) {
  Oddities& odd = oddities();
  const std::optional<PsnGap> hole = odd.holes.fill(sequence);
  Sent* earlier = hole || find(sequence) == nullptr ? nullptr : &ring_.slot(sequence);
  OldPacket result;
  if (earlier != nullptr) {
    result = seen_again(*earlier, sequence, packet, expectation);
  } else if (!hole && is_late_copy(packet, expectation, ledger.totals)) {
    result.kind = OldPacket::copy;
  } else if (hole || sequence < 0) {
    result = seen_first(hole, sequence, packet, expectation);
  }

  if (result.kind == OldPacket::copy) {
    ++odd.copies;
    return result;
  }
  if (result.kind == OldPacket::resend && !odd.doubtful.empty()) {
    const Sent* previous = find(last_);
    const bool continues = last_ == sequence - 1 && !expectation.wanted &&
                           (previous == nullptr || previous->frame == odd.doubtful.back().frame);
    if (continues) result.also_resent = doubtful_were_resent(ledger);
    settle_doubtful();
  }
  last_ = sequence;
  ++originals_;
  return result;
}

PsnWindow::Outcome PsnWindow::close(HistoryBudget& budget) {
  budget.give_back(ring_.capacity(), sizeof(Sent));
  if (!oddities_) return {};
  settle_doubtful();
  oddities_->holes.close();
  return {oddities_->late, oddities_->holes.missed(), oddities_->holes.undetermined()};
}

}  // namespace rdmascope
