#include "run/trace_path.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "analysis/path/conclusion.h"
#include "analysis/path/segment_tracker.h"
#include "base/text.h"
#include "capture/byte_stream.h"
#include "facts/held_links.h"
#include "track/switch_clock.h"

namespace rdmascope {
namespace {

template <typename Read>
auto reading(const PathInput& input, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw PathInputError{error, input.name};
  }
}

/// Turns the progress of each reading into that of all.
class PathProgress {
 public:
  PathProgress(const RunHooks& hooks, std::size_t inputs)
      : hooks_{hooks}, readings_{3.0 * inputs - 2} {}

  void show(const FrameBatch& batch, double done_of_current) {
    frames_ += batch.frames.size();
    if (hooks_.progress)
      hooks_.progress(frames_, std::min(1.0, (done_ + done_of_current) / readings_));
  }
  void finish_readings(int count) { done_ += count; }

 private:
  const RunHooks& hooks_;
  double readings_;
  double done_ = 0;
  std::uint64_t frames_ = 0;
};

/// The clocks of each segment.
struct PathSurvey {
  FingerprintDepth depth;
  std::vector<std::optional<ClockAlignment>> clocks;
};

PathSurvey survey_path(const std::vector<PathInput>& inputs, DecodeOptions options,
                       PathProgress& progress,
                       FingerprintDepth depth = FingerprintDepth::extended_headers) {
  options.check_crcs = false;
  PathSurvey result{depth};
  std::optional<ClockSurvey> previous;
  for (const PathInput& input : inputs) {
    ClockSurvey survey{depth};
    const auto source = reading(input, input.open);
    SwitchClock clock;
    for (FrameBatch batch; reading(input, [&] { return source->next(batch); });) {
      clock.correct(batch.frames);
      for (const Frame& frame : batch.frames) survey.add(decode(frame, options));
      if (survey.saw_cut_headers() && depth == FingerprintDepth::extended_headers) {
        return survey_path(inputs, options, progress, FingerprintDepth::base_header);
      }
      progress.show(batch, source->progress().value_or(0));
    }
    progress.finish_readings(1);
    if (previous) result.clocks.push_back(align_clocks(*previous, survey));
    previous = std::move(survey);
  }
  return result;
}

/// One point's capture, a packet at a time.
class PointReader {
 public:
  PointReader(const PathInput& input, const RunOptions& options,
              decltype(RunHooks::packet) hook = {})
      : input_{input},
        source_{reading(input, input.open)},
        engine_{options.engine_options()},
        options_{options.decode},
        hook_{std::move(hook)} {}

  bool at_end_of_batch() const { return position_ == batch_.frames.size(); }
  const FrameBatch& batch() const { return batch_; }
  double progress() const { return source_->progress().value_or(0); }

  bool refill() {
    position_ = 0;
    if (!reading(input_, [&] { return source_->next(batch_); })) return false;
    clock_.correct(batch_.frames);
    engine_.set_interfaces(source_->info().interfaces);
    return true;
  }

  void pass_next_to(SegmentTracker& tracker, int side) {
    const Frame& frame = batch_.frames[position_++];
    const Packet packet = decode(frame, options_);
    const Observation seen = engine_.feed(packet);
    if (hook_) hook_(frame, packet, seen);
    tracker.add(side, packet, seen);
  }

  Facts finish() { return engine_.finish(source_->info()); }

 private:
  const PathInput& input_;
  std::unique_ptr<FrameSource> source_;
  Engine engine_;
  const DecodeOptions& options_;
  decltype(RunHooks::packet) hook_;
  FrameBatch batch_;
  SwitchClock clock_;
  std::size_t position_ = 0;
};

SegmentTally compare_points(PointReader (&readers)[2], const ClockAlignment& clocks,
                            FingerprintDepth depth, PathProgress& progress,
                            std::vector<LimitReached>& limits) {
  SegmentTracker tracker{clocks, depth};
  for (int side = tracker.side_wanted(); side >= 0; side = tracker.side_wanted()) {
    PointReader& reader = readers[side];
    if (!reader.at_end_of_batch()) {
      reader.pass_next_to(tracker, side);
    } else if (reader.refill()) {
      progress.show(reader.batch(), readers[0].progress() + readers[1].progress());
    } else {
      tracker.end(side);
    }
  }
  progress.finish_readings(2);
  return tracker.finish(limits);
}

std::string short_name(const std::vector<PathInput>& inputs, std::size_t index) {
  const auto file_name = [](const PathInput& input) {
    return input.name.substr(input.name.rfind('/') + 1);
  };
  const std::string name = file_name(inputs[index]);
  const auto namesakes = std::count_if(inputs.begin(), inputs.end(), [&](const PathInput& input) {
    return file_name(input) == name;
  });
  return input_name(namesakes > 1 ? inputs[index].name : name);
}

std::uint64_t admitted_drops_of(const CaptureInfo& info) {
  std::uint64_t dropped = 0;
  for (const CaptureInterface& interface : info.interfaces)
    dropped += interface.dropped.value_or(0);
  return dropped;
}

}  // namespace

Facts trace_path(const std::vector<PathInput>& inputs, const RunOptions& options,
                 const RunHooks& hooks) {
  PathProgress progress{hooks, inputs.size()};
  const PathSurvey survey = survey_path(inputs, options.decode, progress);

  Facts facts;
  std::vector<PathPoint> points;
  std::vector<std::uint64_t> admitted_drops;
  std::vector<FabricFacts> further_links;
  const auto add_point = [&](Facts own) {
    const std::string name = printable(inputs[points.size()].name);
    points.push_back(
        {name, short_name(inputs, points.size()), own.totals.frames, own.totals.rdma_packets});
    admitted_drops.push_back(admitted_drops_of(own.capture));
    for (ReadProblem& problem : own.capture.problems)
      problem.message = name + ": " + problem.message;
    if (points.size() == 1) {
      facts = std::move(own);
      return;
    }
    for (const ReadProblem& problem : own.capture.problems)
      facts.capture.problems.push_back({problem.kind, problem.message});
    further_links.push_back(std::move(own.fabric));
  };

  std::vector<std::optional<SegmentTally>> tallies;
  std::vector<LimitReached> limits;
  for (std::size_t i = 0; i < survey.clocks.size(); ++i) {
    PointReader readers[2] = {{inputs[i], options, i == 0 ? hooks.packet : nullptr},
                              {inputs[i + 1], options}};
    // Captures that share no packet are still read, for their pauses and their damage.
    SegmentTally tally = compare_points(readers, survey.clocks[i].value_or(ClockAlignment{}),
                                        survey.depth, progress, limits);
    tallies.push_back(survey.clocks[i] ? std::optional{std::move(tally)} : std::nullopt);
    if (i == 0) add_point(readers[0].finish());
    add_point(readers[1].finish());
  }
  facts.limits.insert(facts.limits.end(), limits.begin(), limits.end());
  facts.path = conclude_path(std::move(points), tallies, admitted_drops);
  for (std::size_t i = 0; i < further_links.size(); ++i) {
    const PathPoint& point = facts.path.points[i + 1];
    add_links(facts.fabric, further_links[i], point.clock_offset.value_or(0),
              point.clock_offset.has_value(), point.label);
  }
  return facts;
}

}  // namespace rdmascope
