#pragma once

#include <memory>
#include <optional>

#include "run/pipeline.h"
#include "session/file_info.h"
#include "session/lookout.h"
#include "session/read_ahead.h"

namespace rdmascope::plugin {

/// Brings Wireshark's frames to the engine, by the cheapest of three ways. It only ever moves down
/// this list:
///
/// 1. Until a frame of ours comes, a Lookout watches, and the engine has nothing.
/// 2. The engine catches up from the file, and stays a little ahead of Wireshark.
/// 3. It takes each frame from Wireshark. That is so from the start for a pipe, for ERF, whose
///    header Wireshark takes off, and with analysis off. It becomes so where frames are too large
///    to be worth reading twice, where Decode As adds a port, and at a frame that is not the
///    file's, as when one is ignored or shifted in time.
///
/// Frames have their record numbers here. `path` is the file's, or null.
class Intake {
 public:
  /// Without `analyse`, only iWARP is followed, as far as finding its headers requires.
  Intake(RunOptions options, bool analyse);
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;

  /// Analyses the next frame. False for nearly all that have no fields of ours.
  bool take(const Frame& frame, const char* path);
  /// Decodes a frame without analysing it. False if it is known to be none of ours.
  bool look_at(Frame frame);
  void add_roce_port(std::uint16_t port, const char* path);
  /// For the end of the file. False if it was only watched, and none of it proved to be ours.
  bool finish_watching();
  /// Leaves the engine with the frames taken, no fewer and no more. No frame may follow.
  void settle(const char* path);

  // Of the last frame for which take() or look_at() was true.
  const Packet& packet() const { return *packet_; }
  const FrameNote& note() const { return *note_; }

  Engine& engine() { return engine_; }
  const Engine& engine() const { return engine_; }
  const RunOptions& options() const { return options_; }
  bool analyses() const { return analyse_; }

 private:
  [[gnu::noinline]] void start(const Frame& first, const char* path);
  [[gnu::noinline]] void catch_up();
  [[gnu::noinline]] void stop_reading_ahead(const char* path);
  [[gnu::noinline]] bool take_alone(Frame frame, const char* path);
  void analyse_again(const char* path);
  void learn_interfaces(FrameNumber record, const char* path);

  FrameNumber last_taken_ = 0;
  bool analyse_;
  std::unique_ptr<ReadAhead> ahead_;
  const Packet* packet_ = &own_packet_;
  const FrameNote* note_ = &own_note_;
  std::optional<Lookout> lookout_;

  Packet own_packet_;
  FrameNote own_note_;
  RunOptions options_;
  Engine engine_;
  CaptureInfo file_;
  FrameNumber interfaces_read_at_ = 0;
  std::optional<RecordTimes> record_times_;
};

}  // namespace rdmascope::plugin
