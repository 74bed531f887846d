#pragma once

#include <cstdint>
#include <vector>

#include "model/iwarp_log.h"
#include "track/iwarp/piece.h"

namespace rdmascope {

/// Collects an MPA request or reply from the start of a stream.
class StartupReader {
 public:
  enum class Step : std::uint8_t { more, done, absent };

  /// Takes the frame's bytes from `piece`. Where there is no frame, it takes none of this piece.
  Step read(Piece& piece) {
    if (taken_ == 0) note_.at = piece.frame_offset;
    if (taken_ != 0) note_.at = Fpdu::nowhere;
    if (taken_ < mpa::startup_size) {
      Piece rest = piece;
      take(rest, mpa::startup_size);
      if (note_.bytes.size() < taken_ || !mpa::may_be_startup(note_.bytes)) return Step::absent;
      piece = rest;
      if (taken_ < mpa::startup_size) return Step::more;
    }
    // A length past the limit is not believed; a search then finds the first FPDU.
    const std::uint32_t length = rdmascope::read<mpa::private_length>(note_.bytes.data());
    const std::uint32_t size = mpa::startup_size + (length <= mpa::most_private_data ? length : 0);
    take(piece, size);
    return taken_ == size ? Step::done : Step::more;
  }

  bool begun() const { return taken_ != 0; }
  /// After Step::done: as much of the frame as was captured, and at least its fixed part.
  StartupNote take_frame() { return std::move(note_); }

 private:
  void take(Piece& piece, std::uint32_t up_to) {
    const std::size_t count = std::min<std::uint64_t>(piece.length, up_to - taken_);
    if (note_.bytes.size() == taken_) {
      const Bytes captured = piece.bytes.first(std::min(count, piece.bytes.size()));
      note_.bytes.insert(note_.bytes.end(), captured.begin(), captured.end());
    }
    taken_ += count;
    piece.advance(count);
  }

  StartupNote note_;
  std::uint32_t taken_ = 0;
};

}  // namespace rdmascope
