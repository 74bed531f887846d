#include "track/iwarp/boundary_search.h"

namespace rdmascope {
namespace {

// Evidence is counted, roughly, in bits that chance would have had to get right.
constexpr int evidence_for_iwarp = 52;
constexpr int evidence_for_boundary = 28;
constexpr int evidence_of_header = 14;
constexpr std::size_t longest_trial = 16;
constexpr std::size_t most_search_memory = 1 << 20;
constexpr std::int64_t effort_per_byte = 8;
constexpr std::int64_t effort_per_piece = 64;

int evidence_in(const Fpdu& fpdu, const Fpdu* previous, bool is_iwarp) {
  if (fpdu.crc_status == CrcStatus::good) return 64;
  const bool fills_segments = fpdu.starts_segment && fpdu.ends_segment;
  const bool blank_crc = fpdu.has_crc && fpdu.crc == 0;
  const ddp::Header header = fpdu.header();
  if (!header.tagged()) return 32 + (blank_crc ? 6 : 0) + (fills_segments ? 16 : 0);

  // A tagged header fixes so few bits that an array of equal floats can pass for a run of them.
  int evidence = (is_iwarp ? evidence_of_header : 0) + (fills_segments ? 26 : 0);
  if (previous == nullptr || !previous->header().tagged()) return evidence;
  const ddp::Header before = previous->header();
  if (header.stag() != before.stag() || header.offset() == before.offset()) return evidence;
  if (header.offset() == before.offset() + previous->body_length()) return evidence + 40;
  return evidence + (blank_crc && header.stag() != 0 ? 16 : 0);
}

/// Checks what may_start_fpdu() could not see, or leaves alone because a receiver would.
bool is_typical(const Fpdu& fpdu) {
  const ddp::Header header = fpdu.header();
  if (fpdu.crc_status == CrcStatus::good) return true;
  if (fpdu.wrong_marker) return false;
  return header.tagged() || header.row().has_payload ||
         (header.last() && header.message_offset() == 0);
}

}  // namespace

void BoundarySearch::add(const Piece& piece) {
  drop_passed();
  if (kept_.empty()) candidate_ = {0, piece.offset};
  kept_.push_back({piece, bytes_.size(), piece.bytes.size()});
  kept_.back().piece.bytes = {};
  bytes_.insert(bytes_.end(), piece.bytes.begin(), piece.bytes.end());
  const auto size = static_cast<std::int64_t>(piece.bytes.size());
  effort_ = std::min(effort_ + effort_per_byte * (size + effort_per_piece),
                     most_effort + effort_per_byte * size);
}

void BoundarySearch::drop_passed() {
  const std::size_t passed = candidate_.kept;
  // Waiting for half keeps the cost of moving the rest in proportion.
  if (passed == 0 || passed < kept_.size() / 2) return;
  const std::size_t index = passed < kept_.size() ? kept_[passed].index : bytes_.size();
  bytes_.erase(bytes_.begin(), bytes_.begin() + index);
  kept_.erase(kept_.begin(), kept_.begin() + passed);
  for (Kept& kept : kept_) kept.index -= index;
  candidate_.kept = 0;
  if (trial_) {
    trial_->at.kept -= passed;
    trial_->proven_to.kept -= passed;
  }
}

void BoundarySearch::clear() {
  if (bytes_.capacity() + kept_.capacity() * sizeof(Kept) > 4096) {
    bytes_ = std::vector<std::uint8_t>{};
    kept_ = std::vector<Kept>{};
  }
  bytes_.clear();
  kept_.clear();
  candidate_ = {};
  trial_.reset();
}

Piece BoundarySearch::piece_at(Cursor cursor) const {
  const Kept& kept = kept_[cursor.kept];
  Piece piece = kept.piece;
  piece.bytes = Bytes{bytes_}.subspan(kept.index, kept.captured);
  piece.advance(cursor.offset - piece.offset);
  return piece;
}

/// Runs on into later pieces, even across bytes that were not captured: a trial notices those.
Bytes BoundarySearch::bytes_from(Cursor cursor) const {
  const Kept& kept = kept_[cursor.kept];
  return Bytes{bytes_}.subspan(kept.index + (cursor.offset - kept.piece.offset));
}

std::optional<Piece> BoundarySearch::peek_rest() const {
  if (candidate_.kept == kept_.size()) return std::nullopt;
  return piece_at(candidate_);
}

void BoundarySearch::skip_to(std::uint64_t offset) {
  if (offset == kept_[candidate_.kept].piece.end()) ++candidate_.kept;
  candidate_.offset = offset;
}

const BoundarySearch::Found* BoundarySearch::next(const SearchTerms& terms) {
  while (trial_ || find_candidate(terms)) {
    Outcome outcome = run_trial(terms);
    if (outcome == Outcome::undecided) {
      if (!terms.ending && memory() <= most_search_memory) return nullptr;
      outcome = out_of_sight(terms);
    }
    if (outcome == Outcome::proven) {
      found_.phase = trial_->reader.phase();
      found_.begin = candidate_.offset;
      candidate_ = trial_->proven_to;
      found_.end = boundary_ = candidate_.offset;
      trial_.reset();
      return &found_;
    }
    trial_.reset();
    if (effort_ < 0) {
      candidate_ = {kept_.size(), kept_.back().piece.end()};
    } else if (terms.markers_known || !try_other_markers()) {
      ++candidate_.offset;
    }
  }
  return nullptr;
}

bool BoundarySearch::find_candidate(const SearchTerms& terms) {
  for (; candidate_.kept < kept_.size(); ++candidate_.kept) {
    const Piece piece = piece_at(candidate_);
    if (!piece.bytes.empty()) {
      const Bytes bytes = bytes_from(candidate_);
      const std::size_t window = piece.bytes.size() + Fpdu::shortest_head - 1;
      // Where an FPDU is likely, a marker may hide its header from the scan.
      const bool likely =
          piece.offset == boundary_ ||
          (piece.starts_segment && (terms.phase.has_value() || !terms.markers_known));
      const std::size_t at =
          likely ? 0 : find_fpdu_start(bytes.first(std::min(window, bytes.size())));
      if (at < piece.bytes.size()) {
        candidate_.offset += at;
        if (!likely && at + Fpdu::shortest_head > bytes.size()) return false;
        marker_guess_ = 0;
        start_trial(terms.markers_known ? terms.phase : MarkerPhase{});
        return true;
      }
    }
    candidate_.offset = piece.end();
  }
  return false;
}

void BoundarySearch::start_trial(MarkerPhase phase) {
  trial_ = Trial{FpduReader{phase}, candidate_, candidate_};
  found_.fpdus.clear();
}

/// A marker holds its distance from the start of the FPDU, which is how it can be found.
bool BoundarySearch::try_other_markers() {
  const Bytes bytes = bytes_from(candidate_);
  const std::size_t reach = std::min<std::size_t>(bytes.size(), mpa::marker_interval);
  while (marker_guess_ + mpa::marker_size <= reach) {
    const std::uint32_t distance = marker_guess_;
    marker_guess_ += mpa::marker_size;
    const std::uint32_t word = load_be32(&bytes[distance]);
    if (word == distance || word == __builtin_bswap16(distance)) {
      start_trial((candidate_.offset + distance) % mpa::marker_interval);
      return true;
    }
  }
  return false;
}

BoundarySearch::Outcome BoundarySearch::run_trial(const SearchTerms& terms) {
  Trial& trial = *trial_;  // NOLINT(bugprone-unchecked-optional-access): next() has started one
  const int needed = !terms.is_iwarp                  ? evidence_for_iwarp
                     : candidate_.offset == boundary_ ? 0
                                                      : evidence_for_boundary;
  while (true) {
    const bool next_header = !found_.fpdus.empty() && trial.reader.has_header();
    const int evidence = trial.evidence + (next_header && terms.is_iwarp ? evidence_of_header : 0);
    if ((trial.end_confirmed || next_header) && evidence >= needed) return Outcome::proven;
    if (trial.at.kept == kept_.size()) return Outcome::undecided;

    Piece piece = piece_at(trial.at);
    const std::size_t captured = piece.bytes.size();
    const bool had_header = trial.reader.has_header();
    const FpduReader::Step step = trial.reader.read(
        piece,
        {.check_crc = terms.uses_crc.value_or(true), .strict = true, .wanted = terms.wanted});
    effort_ -= static_cast<std::int64_t>(captured - piece.bytes.size()) + effort_per_piece;
    trial.at = {trial.at.kept + (piece.length == 0 ? 1 : 0), piece.offset};
    if (step == FpduReader::Step::bad_header) return Outcome::refuted;
    if (step == FpduReader::Step::blind) return out_of_sight(terms);
    if (step != FpduReader::Step::done) continue;
    // The FPDUs so far need no more than this one's header, so it can wait for a trial of its own.
    if (!had_header && !found_.fpdus.empty() && terms.is_iwarp &&
        trial.evidence + evidence_of_header >= needed) {
      return Outcome::proven;
    }
    if (!weigh(trial.reader.fpdu(), terms)) return Outcome::refuted;
  }
}

/// For a trial that can read no further. A header in a likely place must then do.
BoundarySearch::Outcome BoundarySearch::out_of_sight(const SearchTerms& terms) const {
  if (!terms.is_iwarp || found_.fpdus.empty()) return Outcome::refuted;
  const Fpdu& first = found_.fpdus.front();
  // Bytes left over after a doubtful CRC suggest markers that the trial did not allow for.
  if (!terms.markers_known && first.crc_status != CrcStatus::good && first.crc != 0 &&
      !first.ends_segment) {
    return Outcome::refuted;
  }
  const bool likely = first.starts_segment || candidate_.offset == boundary_;
  return likely || !first.header().tagged() ? Outcome::proven : Outcome::refuted;
}

bool BoundarySearch::weigh(const FramedFpdu& fpdu, const SearchTerms& terms) {
  Trial& trial = *trial_;  // NOLINT(bugprone-unchecked-optional-access): next() has started one
  std::vector<FramedFpdu>& chain = found_.fpdus;
  if (!is_typical(fpdu) || chain.size() == longest_trial) return false;
  const bool mere_guess = chain.empty() && candidate_.offset != boundary_ &&
                          !(fpdu.starts_segment && fpdu.ends_segment);
  if (mere_guess && terms.uses_crc.value_or(false) && fpdu.crc_status == CrcStatus::bad) {
    return false;
  }
  trial.evidence += evidence_in(fpdu, chain.empty() ? nullptr : &chain.back(), terms.is_iwarp);
  trial.end_confirmed = fpdu.crc_status == CrcStatus::good || fpdu.ends_segment;
  trial.proven_to = trial.at;
  chain.push_back(fpdu);
  return true;
}

}  // namespace rdmascope
