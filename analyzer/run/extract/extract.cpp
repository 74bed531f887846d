#include "run/extract/extract.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "base/text.h"
#include "capture/pcapng_writer.h"
#include "run/extract/remarks.h"
#include "run/extract/stripping.h"
#include "track/switch_clock.h"

namespace rdmascope {
namespace {

using FrameTaker = std::function<void(const Frame&, std::span<const std::string> comments)>;

/// Holds the latest frames of context back until it is known whether evidence follows them.
class Excerpt {
 public:
  Excerpt(const ExtractOptions& options, const FrameTaker& take) : options_{options}, take_{take} {}

  void add(const Frame& frame, Subject::Bearing bearing, std::vector<std::string> comments) {
    const bool inside = bearing == Subject::Bearing::inside;
    const bool central =
        bearing == Subject::Bearing::evidence || (inside && counts_.written < options_.most_frames);
    held_.push_back(
        {frame, {frame.data, frame.data + frame.captured_length}, std::move(comments), inside});
    if (central) {
      context_due_ = options_.context;
      for (Held& held : held_) held.kept = true;
      undecided_ = 0;
    } else if (bearing == Subject::Bearing::handshake) {
      held_.back().kept = true;
    } else if (context_due_ > 0) {
      --context_due_;
      held_.back().kept = true;
    } else {
      ++undecided_;
    }
    release(options_.context);
  }

  ExtractCounts finish() {
    release(0);
    return counts_;
  }

 private:
  struct Held {
    Frame frame;
    std::vector<std::uint8_t> bytes;
    std::vector<std::string> comments;
    bool inside = false;
    bool kept = false;
  };

  /// Writes or drops frames, oldest first, until only `most` undecided ones are held.
  void release(std::size_t most) {
    for (; !held_.empty() && (held_.front().kept || undecided_ > most); held_.pop_front()) {
      Held& held = held_.front();
      if (held.kept) {
        held.frame.data = held.bytes.data();
        take_(held.frame, held.comments);
        ++counts_.written;
      } else {
        --undecided_;
        counts_.left_out += held.inside ? 1 : 0;
      }
    }
  }

  const ExtractOptions& options_;
  const FrameTaker& take_;
  std::deque<Held> held_;
  std::size_t undecided_ = 0;
  std::uint32_t context_due_ = 0;
  ExtractCounts counts_;
};

ExtractCounts take_excerpt(FrameSource& source, const Facts& facts, const RunOptions& run,
                           Subject subject, const ExtractOptions& options, const FrameTaker& take) {
  Excerpt excerpt{options, take};
  // A second engine gives each packet's stream again, which spares keeping a record of every frame.
  const bool has_iwarp =
      std::any_of(facts.streams.begin(), facts.streams.end(),
                  [](const Stream& stream) { return stream.transport == Transport::iwarp; });
  Engine engine{run.engine_options(/*keep_notes=*/options.strip_payloads && has_iwarp)};
  // A file that is still being written has grown since the first reading.
  std::uint64_t frames_left = facts.totals.frames;
  SwitchClock clock;
  for (FrameBatch batch; frames_left > 0 && source.next(batch);) {
    engine.set_interfaces(source.info().interfaces);
    batch.frames.resize(std::min<std::uint64_t>(batch.frames.size(), frames_left));
    frames_left -= batch.frames.size();
    for (Frame frame : batch.frames) {
      // The excerpt keeps the capture's own times.
      Frame timed = frame;
      clock.correct({&timed, 1});
      const Packet packet = decode(timed, run.decode);
      const Observation seen = engine.feed(packet);
      const Subject::Bearing bearing = subject.bearing_of(packet, seen);
      if (bearing == Subject::Bearing::none) continue;
      const auto cited = subject.comments_on(frame.number);
      std::vector<std::string> comments(cited.begin(), cited.end());
      if (std::string remark = remark_on(packet, seen); !remark.empty())
        comments.push_back(std::move(remark));
      if (bearing == Subject::Bearing::handshake) comments.emplace_back("Handshake");
      if (options.strip_payloads)
        frame.captured_length = length_without_payload(packet, engine.iwarp());
      excerpt.add(frame, bearing, std::move(comments));
    }
  }
  return excerpt.finish();
}

}  // namespace

ExtractCounts extract_frames(FrameSource& source, const std::string& name, const Facts& facts,
                             const RunOptions& run, Subject subject, const ExtractOptions& options,
                             std::ostream& out) {
  PcapngWriter writer{
      out,
      fmt::format("Extracted from {}{}. Frame numbers in comments, and frame.packet_id, are those "
                  "of that capture.\n{}",
                  printable(name), options.strip_payloads ? ", without payloads" : "",
                  subject.description()),
      PcapngWriter::Numbers::original};
  for (const RecordedName& record : facts.capture.names) writer.write_name(record);
  return take_excerpt(source, facts, run, std::move(subject), options,
                      [&](const Frame& frame, std::span<const std::string> comments) {
                        writer.write(frame, source.info(), comments);
                      });
}

Facts facts_of_excerpt(FrameSource& source, const Facts& facts, const RunOptions& run,
                       Subject subject, ExtractOptions options) {
  options.strip_payloads = false;
  Engine engine{run.engine_options()};
  engine.set_interfaces(facts.capture.interfaces);
  FrameNumber number = 0;
  SwitchClock clock;
  take_excerpt(source, facts, run, std::move(subject), options,
               [&](Frame frame, std::span<const std::string>) {
                 frame.number = ++number;
                 clock.correct({&frame, 1});
                 engine.feed(decode(frame, run.decode));
               });
  // The file has the capture's interfaces and names, but neither its drop counts nor its damage.
  CaptureInfo info{.interfaces = facts.capture.interfaces, .names = facts.capture.names};
  for (CaptureInterface& interface : info.interfaces) interface.dropped.reset();
  return engine.finish(std::move(info));
}

}  // namespace rdmascope
