// The analysis of one open file. Nothing in this folder calls epan, so nothing here is longjmp'd.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "report/fields/describe.h"
#include "report/report.h"
#include "run/pipeline.h"
#include "session/backlog.h"
#include "session/file_info.h"
#include "session/frame_numbers.h"

namespace rdmascope::plugin {

inline constexpr LinkType unknown_link_type{0xffff};

class Session {
 public:
  /// Without `analyse`, only iWARP is followed, as far as finding its headers requires.
  Session(RunOptions options, bool analyse);

  enum class Visit : std::uint8_t {
    first,
    /// Nothing will be shown of the frame, so its analysis may wait, and nothing may be asked.
    first_unseen,
    again,
  };

  /// Decodes a frame, which has Wireshark's number, and analyses it if this is its first visit.
  /// `path` is the file's, or null.
  void visit(Frame frame, Visit visit, const char* path);
  void add_roce_port(std::uint16_t port);
  /// Judges the capture, once. Frames that first come later are decoded but not analysed.
  void conclude(const char* path);

  /// Null until the session is concluded.
  const CaptureReport* report() const { return report_ ? &*report_ : nullptr; }
  const Table& pauses() const { return pauses_; }
  FrameNumbers& numbers() { return numbers_; }
  bool analyses() const { return analyse_; }
  FrameNote note_of(FrameNumber shown) const;

  // Of the frame last visited.
  const Packet& packet() const { return packet_; }
  const FrameNote& note() const { return note_; }
  std::span<const FindingIndex::Entry> findings() const { return index_.citing(packet_.frame); }
  /// False for nearly all frames that have no fields of ours, and quick.
  bool may_be_ours() const;
  /// Described on the first call. Links are still record numbers.
  std::span<const FieldValue> fields();

 private:
  void catch_up();
  void correct_from_file(Frame& frame, bool in_turn, const char* path);
  void learn_interfaces(FrameNumber record, const char* path);

  RunOptions options_;
  bool analyse_;
  Engine engine_;
  Backlog backlog_;
  FrameNumbers numbers_;
  std::optional<CaptureReport> report_;
  FindingIndex index_;
  Table pauses_;

  std::vector<CaptureInterface> interfaces_;
  FrameNumber interfaces_read_at_ = 0;
  std::optional<RecordTimes> record_times_;
  bool holds_rdma_ = false;

  Packet packet_;
  FrameNote note_;
  FieldList fields_;
  bool described_ = false;
};

}  // namespace rdmascope::plugin
