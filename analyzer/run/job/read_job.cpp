#include "run/job/read_job.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <queue>

#include "analysis/job/clocks.h"
#include "analysis/job/recorder.h"
#include "analysis/path/fingerprint.h"
#include "base/prefetch.h"
#include "base/text.h"
#include "capture/input_limits.h"
#include "capture/pcapng_writer.h"
#include "run/job/first_sightings.h"
#include "track/switch_clock.h"

namespace rdmascope {
namespace {

/// One of a job's captures, a frame at a time.
struct JobReader {
  const PathInput* input = nullptr;
  std::unique_ptr<FrameSource> source;
  FrameBatch batch;
  SwitchClock clock;
  std::size_t position = 0;
  /// Its interfaces' indexes in the merged capture.
  std::vector<std::uint16_t> interfaces;
  /// While merging: the present frame, decoded before its turn so that memory has time to answer.
  Packet packet;
  /// Absent if it cannot be recognised in another capture.
  std::optional<std::uint64_t> fingerprint;

  /// Moves to the next frame; false at the end.
  bool advance() {
    // Many captures' batches do not fit the cache together.
    if (position + 2 < batch.frames.size())
      prefetch<3 * cache_line>(batch.frames[position + 2].data);
    if (++position < batch.frames.size()) return true;
    position = 0;
    try {
      if (!source) source = input->open();
      if (!source->next(batch)) return false;
      clock.correct(batch.frames);
      return true;
    } catch (const InputError& error) {
      throw PathInputError{error, input->name};
    }
  }
  const Frame& frame() const { return batch.frames[position]; }
};

/// The trackers tell flows apart by interface and VLAN, so a flow keeps those of the capture that
/// showed it first.
struct JobRoute {
  std::uint16_t capture = 0;
  std::uint16_t interface = 0;
  std::uint16_t vlan = 0;
  std::uint8_t ttl = 0;
  bool cooked = false;
  /// The latest two captures that were noted as showing it.
  std::uint16_t noted[2] = {UINT16_MAX, UINT16_MAX};
};

class JobMerger {
 public:
  JobMerger(const std::vector<PathInput>& inputs, const RunOptions& options, const RunHooks& hooks)
      : inputs_{inputs}, options_{options}, hooks_{hooks}, views_(inputs.size()) {}

  Facts read(const JobReading& reading) && {
    // A queue or a pause can hold a packet for far longer than any that the survey sampled.
    FirstSightings sightings{std::max(100 * millisecond, 4 * survey())};
    EngineOptions engine_options = options_.engine_options();
    std::erase(engine_options.consumers, &make_job_recorder);
    Engine engine{engine_options};
    job::Recorder recorder;
    engine.subscribe(recorder);
    engine.subscribe_to_messages(recorder);
    if (hooks_.events != nullptr) engine.subscribe(*hooks_.events);
    if (reading.merged != nullptr) writer_.emplace(*reading.merged);
    merge(engine, sightings);
    if (writer_) writer_->write_drop_counts(info_);
    Facts facts = engine.finish(std::move(info_));
    forget_unwatched_backlogs(facts);
    for (job::View& view : views_) add_time(view.end, reading.silent_for);
    recorder.conclude(facts, std::move(views_));
    return facts;
  }

 private:
  void count_frame(double share_of_pass, int pass) {
    if (++frames_read_ % 65'536 == 0 && hooks_.progress)
      hooks_.progress(frames_read_, (pass + share_of_pass) / 2);
  }

  /// Returns the longest that a packet took from one capture to another.
  Nanos survey() {
    const std::size_t samples = std::clamp<std::size_t>(500'000 / inputs_.size(), 2'048, 16'384);
    std::vector<job::ClockSamples> captures(inputs_.size(), job::ClockSamples{samples});
    DecodeOptions options = options_.decode;
    options.check_crcs = false;
    Packet packet;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      JobReader reader{&inputs_[i]};
      while (reader.advance()) {
        if (views_[i].frames++ == 0) captures[i].start = reader.frame().time;
        decode(reader.frame(), options, packet);
        captures[i].add(packet);
        count_frame(static_cast<double>(i) / static_cast<double>(inputs_.size()), 0);
      }
      for (const CaptureInterface& interface : reader.source->info().interfaces)
        captures[i].resolution = std::max(captures[i].resolution, interface.time_resolution);
      views_[i].name = printable(inputs_[i].name);
      starts_.push_back(captures[i].start);
    }
    total_frames_ = frames_read_;
    return job::align_views(captures, views_);
  }

  void merge(Engine& engine, FirstSightings& sightings) {
    std::vector<JobReader> readers(inputs_.size());
    std::vector<std::uint64_t> frames_left(inputs_.size());
    using Turn = std::pair<Nanos, std::uint16_t>;
    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    const auto queue_next = [&](std::uint16_t capture) {
      JobReader& reader = readers[capture];
      // A file that is still being written has grown since the survey.
      const bool more = reader.advance() && frames_left[capture]-- != 0;
      const bool fits = add_interfaces(reader, engine);
      if (!more || !fits) return close(reader, capture);
      decode(reader.frame(), options_.decode, reader.packet);
      reader.fingerprint.reset();
      if (is_traceable(reader.packet) || reader.packet.is_only_counted()) {
        reader.fingerprint = fingerprint(reader.packet, FingerprintDepth::base_header);
        sightings.expect(*reader.fingerprint);
      }
      turns.emplace(job::aligned(reader.frame().time, views_[capture], starts_[capture]), capture);
    };
    for (std::size_t i = 0; i < readers.size(); ++i) {
      readers[i].input = &inputs_[i];
      frames_left[i] = views_[i].frames;
      queue_next(i);
    }
    while (!turns.empty()) {
      const auto [time, capture] = turns.top();
      turns.pop();
      job::View& view = views_[capture];
      if (view.end == 0) view.start = time;
      view.end = std::max(view.end, time);
      JobReader& reader = readers[capture];
      Frame frame = reader.frame();
      Packet& packet = reader.packet;
      packet.time = frame.time = time;
      packet.frame = frame.number = frames_passed_ + 1;
      packet.interface = frame.interface = reader.interfaces[frame.interface];
      if (is_traceable(packet)) follow_route(packet, capture);
      if (!reader.fingerprint || sightings.is_new(*reader.fingerprint, capture, time)) {
        pass(frame, packet, engine);
      } else {
        ++view.shared_frames;
      }
      count_frame(static_cast<double>(frames_read_) / static_cast<double>(total_frames_) - 1, 1);
      queue_next(capture);
    }
  }

  void follow_route(Packet& packet, std::uint16_t capture) {
    const HostPair hosts{packet.src, packet.dst};
    // Scans and floods of other traffic must not fill the table.
    if (packet.kind != PacketKind::rdma && routes_.size() >= 1 << 20) return;
    const JobRoute first{capture, packet.interface, packet.vlan, packet.ttl, packet.cooked};
    JobRoute& route = routes_.try_emplace(hosts, first).first->second;
    if (packet.kind == PacketKind::rdma && route.noted[0] != capture && route.noted[1] != capture) {
      route.noted[1] = std::exchange(route.noted[0], capture);
      views_[capture].pairs.insert(std::minmax(packet.src, packet.dst));
    }
    if (route.capture == capture) return;
    packet.interface = route.interface;
    packet.vlan = route.vlan;
    packet.ttl = route.ttl;
    packet.cooked = route.cooked;
  }

  void pass(Frame& frame, const Packet& packet, Engine& engine) {
    ++frames_passed_;
    const Observation seen = engine.feed(packet);
    if (hooks_.batch) hooks_.batch({&packet, 1}, {&seen, 1});
    if (!writer_) return;
    if (info_.interfaces[packet.interface].link_type == frame.link_type)
      frame.interface = packet.interface;
    writer_->write(frame, info_);
  }

  bool add_interfaces(JobReader& reader, Engine& engine) {
    const std::vector<CaptureInterface>& own = reader.source->info().interfaces;
    if (own.size() == reader.interfaces.size()) return true;
    if (info_.interfaces.size() + own.size() - reader.interfaces.size() > max_interfaces) {
      info_.problems.push_back(
          {ReadProblem::Kind::limit,
           fmt::format("{}: the files have more than the limit of {}",
                       printable(reader.input->name), counted(max_interfaces, "interface")),
           frames_passed_});
      return false;
    }
    while (reader.interfaces.size() < own.size()) {
      CaptureInterface& added = info_.interfaces.emplace_back(own[reader.interfaces.size()]);
      if (added.name.empty()) added.name = printable(reader.input->name);
      // Aligned times no longer fall on the ticks of the capture's own clock.
      if (added.time_resolution <= microsecond) added.time_resolution = 1;
      added.snap_length = 0;
      reader.interfaces.push_back(info_.interfaces.size() - 1);
    }
    engine.set_interfaces(info_.interfaces);
    return true;
  }

  void close(JobReader& reader, std::uint16_t capture) {
    const CaptureInfo& own = reader.source->info();
    if (info_.format.empty()) info_.format = own.format;
    for (const ReadProblem& problem : own.problems) {
      info_.problems.push_back(
          {problem.kind, views_[capture].name + ": " + problem.message, frames_passed_});
    }
    for (std::size_t i = 0; i < reader.interfaces.size(); ++i)
      info_.interfaces[reader.interfaces[i]].dropped = own.interfaces[i].dropped;
    for (const RecordedName& name : own.names) {
      if (info_.names.size() < most_recorded_names) info_.names.push_back(name);
    }
    info_.frames_left_out += own.frames_left_out;
    reader = JobReader{};
  }

  /// What was in flight when its own captures ended has not waited until the last capture's end.
  void forget_unwatched_backlogs(Facts& facts) const {
    absl::flat_hash_map<HostPair, Nanos> watched_until;
    for (const job::View& view : views_) {
      for (const HostPair& pair : view.pairs)
        watched_until[pair] = std::max(watched_until[pair], view.end);
    }
    std::erase_if(facts.transport.backlogs, [&](const auto& entry) {
      const Backlog& backlog = entry.second;
      const Stream& stream = facts.streams[backlog.stream];
      const Nanos since = std::max(backlog.demands.first.time, backlog.last_progress);
      const Nanos until = watched_until[HostPair{std::minmax(stream.src, stream.dst)}];
      return !backlog.recovering && until - since < (facts.census.span.last.time - since) / 2;
    });
  }

  const std::vector<PathInput>& inputs_;
  const RunOptions& options_;
  const RunHooks& hooks_;
  std::vector<job::View> views_;
  /// Of each capture, by its own clock.
  std::vector<Nanos> starts_;
  CaptureInfo info_;
  absl::flat_hash_map<HostPair, JobRoute> routes_;
  std::optional<PcapngWriter> writer_;
  std::uint64_t total_frames_ = 0;
  std::uint64_t frames_read_ = 0;
  FrameNumber frames_passed_ = 0;
};

}  // namespace

Facts read_job(const std::vector<PathInput>& inputs, const RunOptions& options,
               const RunHooks& hooks, const JobReading& reading) {
  return JobMerger{inputs, options, hooks}.read(reading);
}

}  // namespace rdmascope
