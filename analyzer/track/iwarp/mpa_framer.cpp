#include "track/iwarp/mpa_framer.h"

namespace rdmascope {
namespace {

constexpr std::uint8_t trusted_run = 2;

}  // namespace

BoundarySearch& MpaFramer::searcher() {
  if (!search_) search_ = std::make_unique<BoundarySearch>();
  return *search_;
}

void MpaFramer::start_at(std::uint64_t offset, std::optional<bool> markers) {
  decoded_to_ = end_ = offset;
  broken_ = false;
  run_ = trusted_run;
  in_step_ = markers_known_ = markers.has_value();
  markers_agreed_ = markers.value_or(false);
  phase_ = markers_agreed_ ? MarkerPhase{offset % mpa::marker_interval} : std::nullopt;
  reader_ = FpduReader{phase_};
  if (!in_step_) searcher().expect_boundary(offset);
}

void MpaFramer::feed(Piece piece, MpaContext& context, std::vector<FramedFpdu>& out) {
  if (end_ == 0) decoded_to_ = piece.offset;
  end_ = piece.end();
  if (in_step_ && reader_.has_header() && overruns(piece, context)) {
    if (run_ >= trusted_run) derailments_.add(reader_.fpdu().span.first);
    in_step_ = false;
  }
  if (in_step_) read_in_step(piece, context, out);
  if (piece.length == 0) return;
  searcher().add(piece);
  search(context, false, out);
}

void MpaFramer::flush(MpaContext& context, std::vector<FramedFpdu>& out) {
  if (!search_) return;
  if (!in_step_) search(context, true, out);
  search_->clear();
}

/// Leaves in `piece` what follows the place where it fell out of step.
void MpaFramer::read_in_step(Piece& piece, MpaContext& context, std::vector<FramedFpdu>& out) {
  while (in_step_ && piece.length != 0) {
    const FpduReader::Step step =
        reader_.read(piece, {.check_crc = context.check_crcs && context.uses_crc.value_or(true),
                             .strict = after_bad_crc_ || run_ < trusted_run,
                             .wanted = wanted_});
    if (step == FpduReader::Step::more) return;
    if (step != FpduReader::Step::done) {
      if (step == FpduReader::Step::bad_header && run_ >= trusted_run && !after_bad_crc_) {
        derailments_.add(piece.moment);
      }
      in_step_ = false;
      return;
    }
    const FramedFpdu& fpdu = reader_.fpdu();
    emit(fpdu, context, out);
    decoded_to_ = piece.offset;
    if ((fpdu.wrong_marker || fpdu.swapped_marker) && !after_bad_crc_) {
      // This sender spaces its markers its own way, so each FPDU has to show where they are.
      in_step_ = markers_known_ = false;
      searcher().expect_boundary(piece.offset);
    }
  }
}

/// Whether a segment that should continue an FPDU is plainly a whole FPDU itself. The length of the
/// one being read is then wrong, and believing it would swallow up to 64 kB.
bool MpaFramer::overruns(const Piece& piece, const MpaContext& context) const {
  const Bytes bytes = piece.bytes;
  if (phase_ || !piece.starts_segment || bytes.size() < Fpdu::shortest_head ||
      mpa::fpdu_size(load_be16(bytes.data())) != piece.length || bytes.size() != piece.length ||
      !may_start_fpdu(bytes.data())) {
    return false;
  }
  const std::uint32_t trailer = load_be32(bytes.last(mpa::crc_size).data());
  if (!context.uses_crc.value_or(false)) return trailer == 0;
  mpa::Crc crc;
  crc.add(bytes.first(bytes.size() - mpa::crc_size));
  return crc.wire_value() == trailer;
}

void MpaFramer::search(MpaContext& context, bool ending, std::vector<FramedFpdu>& out) {
  while (const BoundarySearch::Found* found = search_->next(
             {context.is_iwarp, context.uses_crc, markers_known_, phase_, ending, wanted_})) {
    context.is_iwarp = true;
    if (found->begin != decoded_to_) {
      undecoded_ += found->begin - decoded_to_;
      broken_ = true;
      unmarked_bytes_ = run_ = 0;
    }
    for (const FramedFpdu& fpdu : found->fpdus) emit(fpdu, context, out);
    decoded_to_ = found->end;
    if (!markers_known_) learn_markers(*found);
    if (!markers_known_) continue;

    reader_ = FpduReader{phase_};
    in_step_ = true;
    while (in_step_) {
      std::optional<Piece> rest = search_->peek_rest();
      if (!rest) return search_->clear();
      read_in_step(*rest, context, out);
      search_->skip_to(rest->offset);
    }
  }
}

void MpaFramer::learn_markers(const BoundarySearch::Found& found) {
  unmarked_bytes_ += found.end - found.begin;
  for (const Fpdu& fpdu : found.fpdus) {
    if (fpdu.markers == 0) continue;
    unmarked_bytes_ = 0;
    // A leading marker alone proves nothing: a blank CRC looks the same.
    if (!fpdu.swapped_marker && (fpdu.right_marker || fpdu.crc_status == CrcStatus::good)) {
      markers_known_ = true;
      phase_ = found.phase;
    }
  }
  if (!markers_agreed_ && unmarked_bytes_ >= 2 * mpa::marker_interval) {
    markers_known_ = true;
    phase_.reset();
  }
}

void MpaFramer::emit(const FramedFpdu& fpdu, MpaContext& context, std::vector<FramedFpdu>& out) {
  Fpdu& emitted = out.emplace_back(fpdu);
  if (!context.uses_crc) {
    if (fpdu.crc_status == CrcStatus::good) context.uses_crc = true;
    if (fpdu.crc_status == CrcStatus::bad && fpdu.crc == 0 && run_ >= trusted_run) {
      context.uses_crc = false;
    }
  }
  if (!context.check_crcs || !context.uses_crc.value_or(false)) {
    emitted.crc_status = CrcStatus::unverified;
  }
  emitted.follows_break = broken_ || markers_in_doubt_;
  if (broken_ && phase_) markers_in_doubt_ = true;
  if (fpdu.markers != 0) markers_in_doubt_ = fpdu.uncaptured_marker;
  broken_ = false;
  after_bad_crc_ = emitted.crc_status == CrcStatus::bad;
  if (run_ < trusted_run) ++run_;
  if (markers_in_doubt_) run_ = 0;
}

}  // namespace rdmascope
