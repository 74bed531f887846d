// The analysis of one open file. Nothing in this folder calls epan, so nothing here is longjmp'd.
#pragma once

#include <optional>
#include <span>

#include "dissect/describe.h"
#include "report/report.h"
#include "session/frame_numbers.h"
#include "session/intake.h"

namespace rdmascope::plugin {

/// `path` is the file's, or null.
class Session {
 public:
  /// Without `analyse`, only iWARP is followed, as far as finding its headers requires.
  Session(RunOptions options, bool analyse) : intake_{std::move(options), analyse} {}

  enum class Visit : std::uint8_t { first, again };

  /// Decodes a frame, which has Wireshark's number, and analyses it if this is its first visit.
  /// False for nearly all frames that have no fields of ours; nothing may be asked of those.
  bool visit(Frame frame, Visit visit, const char* path);
  void add_roce_port(std::uint16_t port, const char* path) { intake_.add_roce_port(port, path); }
  // Each of these ends the analysis: frames that first come later are only decoded.
  /// Judges the capture, once.
  void conclude(const char* path);
  /// An unrelated capture is not worth reading again until its report is asked for.
  void conclude_if_ours(const char* path);

  bool has_ended() const { return ended_; }
  /// Null until the session is concluded.
  const CaptureReport* report() const { return report_ ? &*report_ : nullptr; }
  const Table& pauses() const { return pauses_; }
  FrameNumbers& numbers() { return numbers_; }
  bool analyses() const { return intake_.analyses(); }
  FrameNote note_of(FrameNumber shown) const;

  // Of the frame last visited.
  const Packet& packet() const { return intake_.packet(); }
  const FrameNote& note() const { return intake_.note(); }
  std::span<const FindingIndex::Entry> findings() const {
    return ended_ ? index_.citing(packet().frame) : std::span<const FindingIndex::Entry>{};
  }
  /// Described on the first call. Links are still record numbers.
  std::span<const FieldValue> fields();

 private:
  [[gnu::noinline]] bool visit_out_of_turn(Frame frame);

  // What every frame needs comes first, to share a cache line.
  FrameNumbers numbers_;
  bool ended_ = false;
  bool described_ = false;
  Intake intake_;

  FieldList fields_;
  std::optional<CaptureReport> report_;
  FindingIndex index_;
  Table pauses_;
};

}  // namespace rdmascope::plugin
