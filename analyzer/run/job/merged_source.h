#pragma once

#include <optional>
#include <ostream>
#include <vector>

#include "capture/pcapng_writer.h"
#include "run/job/earliest.h"
#include "run/job/first_sightings.h"
#include "run/job/job_reader.h"
#include "run/job/survey.h"

namespace rdmascope {

/// A job's captures as one: each packet once, where it was first seen, and on the common clock.
/// Throws PathInputError.
class MergedSource final : public FrameSource {
 public:
  /// It completes the survey's views. `copy` gets the frames as pcapng, unless it is null.
  MergedSource(const std::vector<PathInput>& inputs, const DecodeOptions& options,
               JobSurvey& survey, std::ostream* copy);

  bool next(FrameBatch& batch) override;
  const CaptureInfo& info() const override { return info_; }
  std::optional<double> progress() const override;
  bool is_slow() const override { return true; }
  bool has_final_times() const override { return true; }

  /// The trackers tell flows apart by interface and VLAN, so a flow keeps those of the capture that
  /// showed it first. Any thread may call this with packets that next() has given.
  void keep_routes(std::span<Packet> packets) const;

 private:
  /// What decides when a frame comes, and whether it does.
  struct Turn {
    Nanos time = 0;
    std::uint64_t fingerprint = 0;
    /// How many captures may show it.
    std::uint16_t witnesses = 1;
    /// That of its route, if another capture showed that first. Set only for the writer.
    std::optional<std::uint16_t> interface;
  };
  struct Capture {
    std::optional<JobReader> reader;
    /// One for each frame of the reader's batch.
    std::vector<Turn> turns;
    std::size_t position = 0;
    /// A file that is still being written has grown since the survey.
    std::uint64_t frames_left = 0;
    /// Where its interfaces lie among those of the merged capture, and how many had room.
    std::uint16_t first_interface = 0;
    std::uint16_t interfaces = 0;
  };

  void refill(std::uint16_t number);
  void add_interfaces(std::uint16_t number);
  void close(std::uint16_t number);
  void write(Frame frame, const Turn& turn);
  /// In the merged capture, of a packet whose route another capture showed first.
  std::optional<std::uint16_t> interface_of(const JobRoute* route, const Packet& packet,
                                            std::uint16_t capture) const;

  const DecodeOptions& options_;
  JobSurvey& survey_;
  std::vector<Capture> captures_;
  /// The capture of each interface.
  std::vector<std::uint16_t> owners_;
  Earliest earliest_;
  FirstSightings sightings_;
  PacketRoom room_;
  CaptureInfo info_;
  std::optional<PcapngWriter> writer_;
  std::uint64_t frames_read_ = 0;
  FrameNumber frames_passed_ = 0;
};

}  // namespace rdmascope
