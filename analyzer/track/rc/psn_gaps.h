#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/sightings.h"
#include "track/rc/history.h"

namespace rdmascope {

/// PSNs [begin, end) that were skipped. What follows tells why.
struct PsnGap {
  Sequence begin = 0;
  Sequence end = 0;
  /// The packet that revealed it.
  Moment seen;
  /// The IP IDs on either side. An original that is merely late has one between them.
  std::uint16_t id_before = 0;
  std::uint16_t id_after = 0;
  /// A NAK or a repeated READ named it.
  bool lost = false;
};

/// A window's gaps, in order. One that is acknowledged and never filled was missed by the capture.
class PsnGaps {
 public:
  /// `gap` lies past all others.
  void add(const PsnGap& gap);
  PsnGap* find(Sequence sequence);
  bool any_in(Sequence begin, Sequence end);
  /// Removes one PSN, and returns the gap that it was in.
  std::optional<PsnGap> fill(Sequence sequence);
  /// The same for a PSN with no sighting on record, among gaps that the cap has left only a count
  /// of.
  std::optional<PsnGap> fill_forgotten(Sequence sequence);
  /// The receiver has everything before `end`. Returns whether that covers a gap for the first
  /// time.
  bool acknowledge(Sequence end) {
    if (!gaps_.empty() || undetermined_) return acknowledge_some(end);
    acknowledged_ = std::max(acknowledged_, end);
    return false;
  }
  bool acknowledged(Sequence sequence) const { return sequence < acknowledged_; }
  /// Where the first gap seen at or after `frame` begins.
  Sequence first_seen_from(FrameNumber frame, Sequence otherwise) const;

  void drop_from(Sequence sequence);
  /// Gives up waiting for all of them.
  void close();
  Sightings take_missed() { return std::exchange(missed_, {}); }
  const Sightings& undetermined() const { return undetermined_; }
  /// `next` is that of their window.
  void check_invariants(Sequence next) const;

 private:
  std::vector<PsnGap>::iterator first_ending_after(Sequence sequence);
  [[gnu::noinline]] bool acknowledge_some(Sequence end);
  void forget(std::size_t count);

  std::vector<PsnGap> gaps_;
  Sequence acknowledged_ = INT64_MIN;
  Sightings missed_;
  /// Forgotten before any acknowledgement came. One past `undetermined_end_` settles them.
  Sightings undetermined_;
  Sequence undetermined_begin_ = 0;
  Sequence undetermined_end_ = 0;
};

}  // namespace rdmascope
