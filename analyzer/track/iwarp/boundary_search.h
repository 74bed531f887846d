#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "track/iwarp/fpdu_reader.h"

namespace rdmascope {

/// What is already known of the stream that is searched.
struct SearchTerms {
  /// The connection is known to be iWARP, so less evidence will do.
  bool is_iwarp = false;
  std::optional<bool> uses_crc;
  /// If so, `phase` says where they are, or that there are none; otherwise each place is tried.
  bool markers_known = false;
  MarkerPhase phase;
  /// No more pieces will come.
  bool ending = false;
  WantedBytes wanted;
};

/// Finds FPDUs in a stream whose boundaries are unknown. It keeps the bytes from the first place
/// that looks like a header, and reads on from there until the evidence is enough or fails.
class BoundarySearch {
 public:
  struct Found {
    /// One after the other in the stream.
    std::vector<FramedFpdu> fpdus;
    MarkerPhase phase;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  /// Says that an FPDU should start at `offset`.
  void expect_boundary(std::uint64_t offset) { boundary_ = offset; }
  void add(const Piece& piece);
  /// The next FPDUs that are beyond doubt, or null. They last until the next call.
  const Found* next(const SearchTerms& terms);
  /// The piece that follows the last FPDUs found, for a reader to take over. It lasts until add().
  std::optional<Piece> peek_rest() const;
  /// That reader got as far as `offset`, in or at the end of that piece.
  void skip_to(std::uint64_t offset);

  /// Whether a possible FPDU awaits more bytes.
  bool has_lead() const { return trial_.has_value(); }
  std::size_t memory() const { return bytes_.size() + kept_.size() * sizeof(Kept); }
  /// Frees the buffers, unless they are small enough to keep for next time.
  void clear();

 private:
  static constexpr std::int64_t most_effort = 1 << 20;

  struct Kept {
    /// Without its bytes, which lie in `bytes_` from `index` on.
    Piece piece;
    std::size_t index;
    std::size_t captured;
  };
  /// A piece, and an offset of the stream within it or at its end.
  struct Cursor {
    std::size_t kept = 0;
    std::uint64_t offset = 0;
  };
  struct Trial {
    FpduReader reader;
    Cursor at;
    /// Just past the last whole FPDU.
    Cursor proven_to;
    int evidence = 0;
    /// The last FPDU's end is borne out by its CRC, a segment's end or the next header.
    bool end_confirmed = false;
  };
  enum class Outcome : std::uint8_t { proven, refuted, undecided };

  Piece piece_at(Cursor cursor) const;
  Bytes bytes_from(Cursor cursor) const;
  bool find_candidate(const SearchTerms& terms);
  void start_trial(MarkerPhase phase);
  bool try_other_markers();
  Outcome run_trial(const SearchTerms& terms);
  Outcome out_of_sight(const SearchTerms& terms) const;
  bool weigh(const FramedFpdu& fpdu, const SearchTerms& terms);
  void drop_passed();

  std::vector<std::uint8_t> bytes_;
  std::vector<Kept> kept_;
  /// Nothing before this is an FPDU that has yet to be found.
  Cursor candidate_;
  std::uint64_t boundary_ = 0;
  /// How far into the candidate the next guess at its first marker lies.
  std::uint32_t marker_guess_ = 0;
  std::optional<Trial> trial_;
  Found found_;
  /// Bytes that trials may still read. It keeps a stream full of look-alikes from costing the
  /// square of its length.
  std::int64_t effort_ = most_effort;
};

}  // namespace rdmascope
