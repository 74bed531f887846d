#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "model/sightings.h"
#include "track/iwarp/boundary_search.h"
#include "track/iwarp/fpdu_reader.h"

namespace rdmascope {

/// What both directions of a connection know of it.
struct MpaContext {
  bool is_iwarp = false;
  bool check_crcs = true;
  std::optional<bool> uses_crc;
};

/// Cuts one direction's stream into FPDUs, and finds its place again when it loses it.
class MpaFramer {
 public:
  /// The first FPDU starts at `offset`. `markers` is absent if the peer's wish was not seen.
  void start_at(std::uint64_t offset, std::optional<bool> markers);
  void keep(WantedBytes wanted) { wanted_ = wanted; }
  /// Appends the FPDUs that `piece` completes.
  void feed(Piece piece, MpaContext& context, std::vector<FramedFpdu>& out);
  /// Settles a search with the bytes that it has, and frees them.
  void flush(MpaContext& context, std::vector<FramedFpdu>& out);

  /// The header of the FPDU that is half read, or null.
  const Fpdu* unfinished() const {
    return in_step_ && reader_.has_header() ? &reader_.fpdu() : nullptr;
  }
  bool has_lead() const { return search_ && search_->has_lead(); }
  std::size_t memory() const { return search_ ? search_->memory() : 0; }
  /// Starts the undecoded bytes and the derailments again.
  void start_window() {
    undecoded_before_ += undecoded_bytes();
    derailments_ = {};
  }
  std::uint64_t undecoded_bytes() const {
    const std::uint64_t ever = undecoded_ + (in_step_ ? 0 : end_ - decoded_to_);
    return ever > undecoded_before_ ? ever - undecoded_before_ : 0;
  }
  /// Places where the bytes were captured, and no FPDU followed the one before.
  const Sightings& derailments() const { return derailments_; }

 private:
  void read_in_step(Piece& piece, MpaContext& context, std::vector<FramedFpdu>& out);
  bool overruns(const Piece& piece, const MpaContext& context) const;
  void search(MpaContext& context, bool ending, std::vector<FramedFpdu>& out);
  void learn_markers(const BoundarySearch::Found& found);
  void emit(const FramedFpdu& fpdu, MpaContext& context, std::vector<FramedFpdu>& out);
  BoundarySearch& searcher();

  FpduReader reader_;
  WantedBytes wanted_;
  bool in_step_ = false;
  bool broken_ = true;
  bool after_bad_crc_ = false;
  bool markers_known_ = false;
  bool markers_agreed_ = false;
  /// No marker has been seen since the capture last lacked some, so they may have moved.
  bool markers_in_doubt_ = false;
  /// FPDUs since the last break. Only a run of them makes a derailment the sender's fault.
  std::uint8_t run_ = 0;
  MarkerPhase phase_;
  std::uint64_t unmarked_bytes_ = 0;
  std::uint64_t decoded_to_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t undecoded_ = 0;
  std::uint64_t undecoded_before_ = 0;
  std::unique_ptr<BoundarySearch> search_;
  Sightings derailments_;
};

}  // namespace rdmascope
