// A frame as named fields. `rdmascope decode` prints the list and the plugin draws it, so the two
// cannot disagree.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "dissect/field_list.h"
#include "facts/engine.h"
#include "model/finding.h"
#include "wire/packet.h"

namespace rdmascope {

/// Finds the findings that cite a frame.
class FindingIndex {
 public:
  using Entry = std::pair<FrameNumber, const Finding*>;

  FindingIndex() = default;
  /// `findings` must outlive the index.
  explicit FindingIndex(std::span<const Finding> findings);
  std::span<const Entry> citing(FrameNumber frame) const;

 private:
  std::vector<Entry> entries_;
};

/// What is known beyond the frame's own bytes.
struct Hindsight {
  /// Was made with `keep_notes`, and has been fed at least this frame.
  const Engine& engine;
  const FindingIndex& findings;
};

/// The heading of all the others, which every frame that we decode has.
inline constexpr Field rdma_protocol = heading("rdma", "RDMA");

/// Replaces the list's contents. It is left empty for a frame that is none of ours.
void describe(const Packet& packet, const Hindsight& hindsight, FieldList& list);
/// The same, from a note that was taken earlier.
void describe(const Packet& packet, const FrameNote& note, const Hindsight& hindsight,
              FieldList& list);
/// Whether its fields draw on more of what the engine has learnt, which later frames may change.
bool needs_more_than_its_note(const Packet& packet);
const FieldCatalog& field_catalog();

// One pair for each protocol. A describe_ function adds nothing for a packet that is not its own.
void describe_infiniband(const Packet& packet, FieldList& list);
void catalog_infiniband(FieldCatalog& catalog);
/// Follows the MAD's common header, for classes other than CM; also link flow-control packets.
void describe_management(const Packet& packet, const Hindsight& hindsight, FieldList& list);
void catalog_management(FieldCatalog& catalog);
void describe_iwarp(const Packet& packet, const Hindsight& hindsight, FieldList& list);
void catalog_iwarp(FieldCatalog& catalog);
/// PFC, PAUSE and DCBX.
void describe_flow_control(const Packet& packet, const Hindsight& hindsight, FieldList& list);
void catalog_flow_control(FieldCatalog& catalog);
void describe_analysis(const Packet& packet, const FrameNote& note, const FindingIndex& findings,
                       FieldList& list);
void catalog_analysis(FieldCatalog& catalog);

}  // namespace rdmascope
