#include "run/watch/clip.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "capture/pcapng_writer.h"
#include "rules/ci/gates.h"
#include "run/diagnose.h"

namespace rdmascope::watch {
namespace {

/// A clip begins this long before the first sign, which shows the traffic while it was sound.
constexpr Nanos lead_in = 5 * second;
constexpr Nanos least_silence = 100 * millisecond;

/// Has no bytes, so that it can be taken for no packet.
Frame end_marker(const Clip& clip) {
  const Frame& last = clip.frames.back();
  return {.data = last.data,
          .time = clip.silent_until,
          .interface = last.interface,
          .link_type = last.link_type};
}

/// Yields a clip as its file will, numbered from 1.
class ClipSource final : public FrameSource {
 public:
  ClipSource(const Clip& clip, const CaptureInfo& info) : clip_{clip}, info_{info} {}

  bool next(FrameBatch& batch) override {
    constexpr std::size_t batch_frames = 512;
    const std::size_t total = clip_.frames.size() + (clip_.silent_until != 0 ? 1 : 0);
    batch.frames.clear();
    while (given_ < total && batch.frames.size() < batch_frames) {
      batch.frames.push_back(given_ < clip_.frames.size() ? clip_.frames[given_]
                                                          : end_marker(clip_));
      batch.frames.back().number = ++given_;
    }
    return !batch.frames.empty();
  }
  const CaptureInfo& info() const override { return info_; }
  std::optional<double> progress() const override { return 0.0; }

 private:
  const Clip& clip_;
  const CaptureInfo& info_;
  std::size_t given_ = 0;
};

/// A way to cut the ring.
struct Cut {
  Nanos from = 0;
  FrameNumber last = 0;
  /// Where a silence at its end is to be shown, the time until which that lasted.
  Nanos until = 0;

  bool operator==(const Cut&) const = default;
};

std::optional<Clip> try_cut(const RingSnapshot& ring, const Cut& cut, const CaptureInfo& info,
                            const RunOptions& options) {
  Clip clip{ring.frames(cut.from, cut.last)};
  if (clip.frames.empty()) return std::nullopt;
  if (cut.until - clip.frames.back().time >= least_silence) clip.silent_until = cut.until;
  ClipSource source{clip, info};
  clip.report = diagnose("", gather_facts(source, options), options.policy);
  apply_gates(options.policy, nullptr, clip.report);
  return clip;
}

bool shows_exactly(const CaptureReport& report, const Wanted& wanted) {
  return std::any_of(report.findings.begin(), report.findings.end(), [&](const Finding& finding) {
    return (finding.key == wanted.key || finding.key == wanted.report_key) &&
           finding.severity >= wanted.severity;
  });
}

bool shows_rule(const CaptureReport& report, const Wanted& wanted) {
  return std::any_of(report.findings.begin(), report.findings.end(), [&](const Finding& finding) {
    return finding.rule == wanted.rule && finding.severity >= Severity::warning;
  });
}

/// The best first. Later packets may have turned a finding into another, and earlier ones may be
/// needed to judge it.
std::vector<Cut> cuts_for(const std::vector<Wanted>& wanted, Moment now) {
  // Each one costs an analysis.
  constexpr std::size_t most_cuts = 6;
  Nanos from = latest_time;
  for (const Wanted& each : wanted) from = std::min(from, std::max<Nanos>(each.began - lead_in, 0));
  std::vector<Cut> cuts{{from, now.frame}, {0, now.frame}};
  for (const Wanted& each : wanted) {
    for (const Nanos start : {from, Nanos{0}}) {
      const Cut cut{start, each.last_seen.frame, each.last_seen.time};
      if (cuts.size() < most_cuts && std::find(cuts.begin(), cuts.end(), cut) == cuts.end())
        cuts.push_back(cut);
    }
  }
  return cuts;
}

}  // namespace

std::vector<Clip> cut_clips(const RingSnapshot& ring, std::vector<Wanted> wanted, Moment now,
                            const CaptureInfo& info, const RunOptions& options) {
  std::vector<Clip> clips;
  if (wanted.empty()) {
    if (auto whole = try_cut(ring, {0, now.frame}, info, options))
      clips.push_back(std::move(*whole));
    return clips;
  }
  const std::vector<Cut> cuts = cuts_for(wanted, now);
  for (const Cut& cut : cuts) {
    if (wanted.empty()) break;
    std::optional<Clip> clip = try_cut(ring, cut, info, options);
    if (!clip) continue;
    const auto shown = std::stable_partition(wanted.begin(), wanted.end(), [&](const Wanted& each) {
      return !shows_exactly(clip->report, each);
    });
    if (shown == wanted.end()) continue;
    for (auto each = shown; each != wanted.end(); ++each)
      clip->incidents.emplace_back(std::move(*each), true);
    wanted.erase(shown, wanted.end());
    clips.push_back(std::move(*clip));
  }
  if (wanted.empty()) return clips;

  // What is left of their evidence is still worth having.
  if (clips.empty()) {
    std::optional<Clip> whole = try_cut(ring, {0, now.frame}, info, options);
    if (!whole) return clips;
    clips.push_back(std::move(*whole));
  }
  for (Wanted& each : wanted) {
    const bool shown = shows_rule(clips.front().report, each);
    clips.front().incidents.emplace_back(std::move(each), shown);
  }
  return clips;
}

std::uint64_t size_of(const Clip& clip, const CaptureInfo& info) {
  // A block's own fields and padding, and the ERF header that an InfiniBand frame gets.
  constexpr std::uint64_t per_frame = 36;
  constexpr std::uint64_t erf_header = 16;
  std::uint64_t size = 1024;
  for (const CaptureInterface& interface : info.interfaces) size += 128 + interface.name.size();
  for (const Frame& frame : clip.frames) {
    size += frame.captured_length + per_frame +
            (frame.link_type == LinkType::infiniband ? erf_header : 0);
  }
  return size;
}

void write_clip(const Clip& clip, const CaptureInfo& info, const std::string& name,
                std::ostream& out) {
  PcapngWriter writer{
      out, fmt::format("Saved by rdmascope watch as {}. Where the ring was too small, the older "
                       "frames of the busiest streams are missing.",
                       name)};
  for (const Frame& frame : clip.frames) writer.write(frame, info);
  if (clip.silent_until != 0) {
    const std::string comment[] = {
        "Not a packet: rdmascope watch marks the time until which it saw nothing more."};
    writer.write(end_marker(clip), info, comment);
  }
  writer.write_drop_counts(info);
}

}  // namespace rdmascope::watch
