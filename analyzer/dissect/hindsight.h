#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/fabric/pause_facts.h"
#include "model/finding.h"
#include "model/frame_log.h"
#include "model/iwarp_log.h"
#include "model/subnet/mad_note.h"

namespace rdmascope {

namespace job {
class Recorder;
}
namespace storage {
class CommandLog;
}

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

/// The link speeds that the report inferred from the traffic. One that it only assumed is left out.
class InferredSpeeds {
 public:
  InferredSpeeds() = default;
  explicit InferredSpeeds(std::span<const Pauses> pauses);
  /// That of the link on which `sender` sends pauses, in bits a second; 0 if it is unknown.
  std::uint64_t of(std::uint16_t interface, Mac sender) const;

 private:
  std::map<std::pair<std::uint16_t, Mac>, std::uint64_t> speeds_;
};

/// What is known of one frame beyond its own bytes. By default that is nothing.
struct Hindsight {
  FrameNote note;
  /// iWARP headers are read from here, since they may span several TCP segments. May be null.
  const IwarpLog* iwarp = nullptr;
  /// Null unless the frame is a management request or response whose other half was seen.
  const MadNote* mad = nullptr;
  /// The description of the node that answered that request, if it is known.
  std::string responder;
  /// Ties NCCL's records to their data. May be null.
  const job::Recorder* job = nullptr;
  /// The speed of the frame's link in bits a second, or 0 if it is unknown.
  std::uint64_t link_speed = 0;
  /// Neither the user nor the capture file stated that speed.
  bool speed_is_inferred = false;
  std::span<const FindingIndex::Entry> findings;
  /// Null unless the capture has storage commands.
  const storage::CommandLog* commands = nullptr;
};

}  // namespace rdmascope
