#include "track/iwarp/fpdu_reader.h"

#include <algorithm>
#include <cstring>

namespace rdmascope {

FpduReader::Step FpduReader::read(Piece& piece, Options options) {
  if (piece.length == 0) return Step::more;
  if (!in_fpdu_) {
    begin(piece, options);
    // Judging the header in place lets one pass of the CRC cover it and the payload.
    if (!phase_ && piece.bytes.size() >= Fpdu::shortest_head &&
        !accept_header(piece.bytes.data(), piece, options)) {
      return Step::bad_header;
    }
  }
  fpdu_.span.include(piece.moment);
  wanted_ = options.wanted;

  while (piece.length != 0) {
    std::uint64_t run = piece.length;
    if (phase_) {
      const std::uint32_t past_marker = (piece.offset - *phase_) % mpa::marker_interval;
      if (past_marker < mpa::marker_size) {
        take_marker(piece, past_marker);
        continue;
      }
      run = std::min<std::uint64_t>(run, mpa::marker_interval - past_marker);
    }
    const auto up_to = [&](std::uint32_t limit) {
      return static_cast<std::uint32_t>(std::min<std::uint64_t>(run, limit - taken_));
    };
    if (size_ == 0) {
      take_covered(piece, up_to(Fpdu::shortest_head));
      if (fpdu_.head_size < taken_) return Step::blind;
      if (taken_ == Fpdu::shortest_head && !accept_header(fpdu_.head.data(), piece, options)) {
        return Step::bad_header;
      }
    } else if (taken_ < size_ - mpa::crc_size) {
      take_covered(piece, up_to(size_ - mpa::crc_size));
    } else {
      take_crc(piece, up_to(size_));
      if (taken_ == size_) return end(piece);
    }
  }
  return Step::more;
}

void FpduReader::begin(const Piece& piece, Options options) {
  fpdu_ = {};
  fpdu_.starts_segment = piece.starts_segment;
  start_ = length_at_ = piece.offset;
  size_ = taken_ = 0;
  crc_ = {};
  checking_crc_ = options.check_crc;
  in_fpdu_ = true;
}

bool FpduReader::accept_header(const std::uint8_t* head, const Piece& piece, Options options) {
  const std::uint32_t length = load_be16(head);
  const ddp::Header header{head + mpa::length_size};
  const std::uint32_t size = mpa::fpdu_size(length);
  // A damaged header is still an FPDU's if its length ends where the segment does.
  const bool accepted = options.strict ? may_start_fpdu(head)
                                       : length >= header.size() && (header.has_known_control() ||
                                                                     size == taken_ + piece.length);
  if (accepted) size_ = size;
  return accepted;
}

void FpduReader::take_marker(Piece& piece, std::uint32_t into_marker) {
  const std::uint64_t marker_at = piece.offset - into_marker;
  const std::size_t count = std::min<std::uint64_t>(piece.length, mpa::marker_size - into_marker);
  const Bytes captured = piece.bytes.first(std::min(count, piece.bytes.size()));
  if (into_marker == 0) word_cut_ = false;
  for (const std::uint8_t byte : captured) word_ = word_ << 8 | byte;
  if (captured.size() < count) {
    word_cut_ = true;
    checking_crc_ = false;
  }
  if (checking_crc_) crc_.add(captured);
  piece.advance(count);
  if (into_marker + count < mpa::marker_size) return;

  ++fpdu_.markers;
  if (taken_ == 0) length_at_ = piece.offset;
  if (taken_ != 0 && taken_ < Fpdu::longest_head) head_frame_ = 0;
  fpdu_.uncaptured_marker = fpdu_.uncaptured_marker || word_cut_;
  if (word_cut_) return;
  const std::uint16_t pointer = word_ & 0xffff;
  const std::uint16_t distance = taken_ == 0 ? 0 : marker_at - length_at_;
  // Stacks differ on whether the distance includes a leading marker.
  if (pointer == distance || pointer == marker_at - start_) {
    fpdu_.right_marker = fpdu_.right_marker || taken_ != 0;
  } else if (__builtin_bswap16(pointer) == distance) {
    fpdu_.swapped_marker = true;
  } else {
    fpdu_.wrong_marker = true;
  }
}

void FpduReader::take_covered(Piece& piece, std::uint32_t count) {
  const Bytes captured = piece.bytes.first(std::min<std::size_t>(count, piece.bytes.size()));
  if (taken_ == 0) {
    fpdu_.head_at = piece.frame_offset;
    head_frame_ = piece.moment.frame;
  }
  if (fpdu_.head_size == taken_ && taken_ < Fpdu::longest_head && !captured.empty()) {
    const std::size_t kept = std::min<std::size_t>(captured.size(), Fpdu::longest_head - taken_);
    std::memcpy(&fpdu_.head[taken_], captured.data(), kept);
    fpdu_.head_size += kept;
  }
  if ((wanted_.of_sends | wanted_.of_writes | wanted_.of_responses) != 0) keep_payload(captured);
  if (captured.size() < count) {
    checking_crc_ = false;
    if (taken_ + captured.size() < mpa::length_size + fpdu_.ulpdu_length())
      (piece.moment.frame == 0 ? fpdu_.has_hole : fpdu_.cut) = true;
  }
  if (checking_crc_) crc_.add(captured);
  taken_ += count;
  piece.advance(count);
}

/// `captured` lies `taken_` bytes into the FPDU.
void FpduReader::keep_payload(Bytes captured) {
  const ddp::Header header = fpdu_.header();
  if (size_ == 0 || fpdu_.head_size < Fpdu::shortest_head || !header.row().has_payload) return;
  const std::size_t wanted = header.row().answers ? wanted_.of_responses
                             : header.tagged()    ? wanted_.of_writes
                                                  : wanted_.of_sends;
  if (wanted == 0) return;
  const std::size_t payload_at = mpa::length_size + header.size();
  std::vector<std::uint8_t>& kept = fpdu_.leading_bytes;
  const std::size_t from = payload_at + kept.size();
  const std::size_t to = std::min(payload_at + std::min<std::size_t>(wanted, fpdu_.body_length()),
                                  taken_ + captured.size());
  if (from < taken_ || from >= to) return;
  const Bytes more = captured.subspan(from - taken_, to - from);
  kept.insert(kept.end(), more.begin(), more.end());
}

void FpduReader::take_crc(Piece& piece, std::uint32_t count) {
  if (taken_ == size_ - mpa::crc_size) fpdu_.has_crc = true;
  if (piece.bytes.size() < count) {
    fpdu_.has_crc = false;
  } else if (count == mpa::crc_size) {
    fpdu_.crc = load_be32(piece.bytes.data());
    fpdu_.crc_at = piece.frame_offset;
  } else {
    for (const std::uint8_t byte : piece.bytes.first(count)) fpdu_.crc = fpdu_.crc << 8 | byte;
  }
  taken_ += count;
  piece.advance(count);
}

FpduReader::Step FpduReader::end(const Piece& piece) {
  if (fpdu_.head_size < mpa::length_size + fpdu_.header().size()) return Step::blind;
  in_fpdu_ = false;
  fpdu_.ends_segment = piece.length == 0;
  if (checking_crc_ && fpdu_.has_crc) {
    fpdu_.crc_status = crc_.wire_value() == fpdu_.crc ? CrcStatus::good : CrcStatus::bad;
  }
  const FrameNumber shown_in = fpdu_.span.last.frame;
  if (head_frame_ != shown_in || fpdu_.span.first.frame != shown_in) fpdu_.head_at = Fpdu::nowhere;
  if (piece.moment.frame != shown_in) fpdu_.crc_at = Fpdu::nowhere;
  return Step::done;
}

}  // namespace rdmascope
