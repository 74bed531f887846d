#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "track/iwarp/framed_fpdu.h"
#include "track/iwarp/piece.h"

namespace rdmascope {

/// Markers lie at the offsets that leave this remainder of mpa::marker_interval. Absent: no
/// markers.
using MarkerPhase = std::optional<std::uint32_t>;

/// Reads FPDUs from a known boundary on, wherever segments cut them. It copies only their headers
/// and the payload that is wanted.
class FpduReader {
 public:
  enum class Step : std::uint8_t {
    /// The piece is used up.
    more,
    done,
    /// What should be a header is none.
    bad_header,
    /// The capture lacks the header.
    blind,
  };
  struct Options {
    bool check_crc = true;
    /// Takes only headers that keep every rule.
    bool strict = false;
    WantedBytes wanted;
  };

  explicit FpduReader(MarkerPhase phase = {}) : phase_{phase} {}

  /// Takes from `piece` up to the end of one FPDU. After a failure the reader is of no more use.
  Step read(Piece& piece, Options options);
  /// After Step::done. Its CRC is bad if it does not match, whether or not CRCs are in use.
  const FramedFpdu& fpdu() const { return fpdu_; }

  MarkerPhase phase() const { return phase_; }
  bool in_fpdu() const { return in_fpdu_; }
  /// Whether the FPDU being read has a header that was accepted.
  bool has_header() const { return in_fpdu_ && size_ != 0; }
  /// Where the FPDU being read, or last read, starts.
  std::uint64_t start() const { return start_; }

 private:
  void begin(const Piece& piece, Options options);
  bool accept_header(const std::uint8_t* head, const Piece& piece, Options options);
  void take_marker(Piece& piece, std::uint32_t into_marker);
  void take_covered(Piece& piece, std::uint32_t count);
  void keep_payload(Bytes captured);
  void take_crc(Piece& piece, std::uint32_t count);
  Step end(const Piece& piece);

  FramedFpdu fpdu_;
  WantedBytes wanted_;
  MarkerPhase phase_;
  std::uint64_t start_ = 0;
  /// The offset of the length field, which follows any leading marker.
  std::uint64_t length_at_ = 0;
  /// Both without markers. The size is 0 until the header has been read.
  std::uint32_t size_ = 0;
  std::uint32_t taken_ = 0;
  mpa::Crc crc_;
  FrameNumber head_frame_ = 0;
  /// The marker or CRC being read.
  std::uint32_t word_ = 0;
  bool word_cut_ = false;
  bool checking_crc_ = false;
  bool in_fpdu_ = false;
};

}  // namespace rdmascope
