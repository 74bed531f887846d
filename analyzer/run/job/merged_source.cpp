#include "run/job/merged_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/job/clocks.h"
#include "base/prefetch.h"
#include "base/text.h"
#include "capture/input_limits.h"

namespace rdmascope {

MergedSource::MergedSource(const std::vector<PathInput>& inputs, const DecodeOptions& options,
                           JobSurvey& survey, std::ostream* copy)
    : options_{options},
      survey_{survey},
      captures_(inputs.size()),
      earliest_{inputs.size()},
      // A queue or a pause can hold a packet for far longer than any that the survey sampled.
      sightings_{std::max(100 * millisecond, 4 * survey.longest_transit)} {
  if (copy != nullptr) writer_.emplace(*copy);
  for (std::size_t number = 0; number < inputs.size(); ++number) {
    captures_[number].reader.emplace(inputs[number]);
    captures_[number].frames_left = survey.views[number].frames;
    add_interfaces(number);
  }
  for (std::size_t number = 0; number < inputs.size(); ++number) refill(number);
}

void MergedSource::add_interfaces(std::uint16_t number) {
  const std::vector<CaptureInterface>& own = survey_.interfaces[number];
  Capture& capture = captures_[number];
  capture.first_interface = info_.interfaces.size();
  capture.interfaces = std::min(own.size(), max_interfaces - info_.interfaces.size());
  for (const CaptureInterface& each : std::span{own}.first(capture.interfaces)) {
    CaptureInterface& added = info_.interfaces.emplace_back(each);
    if (added.name.empty()) added.name = survey_.views[number].name;
    // Aligned times no longer fall on the ticks of the capture's own clock.
    if (added.time_resolution <= microsecond) added.time_resolution = 1;
    added.snap_length = 0;
    owners_.push_back(number);
  }
}

void MergedSource::refill(std::uint16_t number) {
  Capture& capture = captures_[number];
  std::span<const Packet> packets = capture.reader->next(options_, room_);
  packets = packets.first(std::min<std::uint64_t>(packets.size(), capture.frames_left));
  capture.frames_left -= packets.size();
  capture.position = 0;
  capture.turns.resize(packets.size());
  RouteFinder routes{survey_.routes};
  for (std::size_t i = 0; i < packets.size(); ++i) {
    const Packet& packet = packets[i];
    Turn& turn = capture.turns[i];
    turn = {job::aligned(packet.time, survey_.views[number], survey_.starts[number])};
    if (!can_be_shared(packet)) continue;
    const JobRoute* route = routes.route_of(packet);
    turn.fingerprint = fingerprint(packet, FingerprintDepth::base_header);
    turn.witnesses = route != nullptr ? route->witnesses : JobRoute::unknown;
    if (writer_) turn.interface = interface_of(route, packet, number);
  }
  if (packets.empty()) return close(number);
  earliest_.set(number, capture.turns[0].time);
}

void MergedSource::close(std::uint16_t number) {
  Capture& capture = captures_[number];
  const CaptureInfo& own = capture.reader->info();
  if (info_.format.empty()) info_.format = own.format;
  for (const ReadProblem& problem : own.problems) {
    info_.problems.push_back(
        {problem.kind, survey_.views[number].name + ": " + problem.message, frames_passed_});
  }
  for (const RecordedName& name : own.names) {
    if (info_.names.size() < most_recorded_names) info_.names.push_back(name);
  }
  info_.frames_left_out += own.frames_left_out;
  capture.reader.reset();
  capture.turns = {};
  earliest_.remove(number);
}

bool MergedSource::next(FrameBatch& batch) {
  batch.frames.clear();
  for (std::size_t filled = 0; !earliest_.empty();) {
    const std::uint16_t number = earliest_.capture();
    Capture& capture = captures_[number];
    const std::span<const Frame> frames = capture.reader->frames().subspan(capture.position);
    if (frames[0].interface >= capture.interfaces) [[unlikely]] {
      info_.problems.push_back(
          {ReadProblem::Kind::limit,
           fmt::format("{}: the files have more than the limit of {}", survey_.views[number].name,
                       counted(max_interfaces, "interface")),
           frames_passed_});
      close(number);
      continue;
    }
    if (filled + frames[0].captured_length >= batch.storage.size()) {
      if (!batch.frames.empty()) break;
      batch.storage.resize(std::max<std::size_t>(batch_bytes, frames[0].captured_length + 1));
    }
    // Many captures' batches do not fit the cache together.
    const Turn& turn = capture.turns[capture.position];
    prefetch(&turn, 2 * cache_line);
    prefetch(frames.data(), 4 * cache_line);
    if (frames.size() > 2) prefetch<3 * cache_line>(frames[2].data);

    job::View& view = survey_.views[number];
    if (view.end == 0) view.start = turn.time;
    view.end = std::max(view.end, turn.time);
    ++frames_read_;
    if (sightings_.is_new(turn.fingerprint, number, turn.witnesses, turn.time)) {
      Frame& frame = batch.frames.emplace_back(frames[0]);
      std::copy_n(frame.data, frame.captured_length, &batch.storage[filled]);
      frame.data = &batch.storage[filled];
      frame.time = turn.time;
      frame.number = ++frames_passed_;
      frame.interface += capture.first_interface;
      // An empty frame counts too, so that a batch of them has an end.
      filled += std::max(frame.captured_length, 1U);
      if (writer_) write(frame, turn);
    } else {
      ++view.shared_frames;
    }
    if (++capture.position == capture.turns.size()) {
      refill(number);
    } else {
      earliest_.set(number, capture.turns[capture.position].time);
    }
  }
  if (batch.frames.empty() && writer_) writer_->write_drop_counts(info_);
  return !batch.frames.empty();
}

void MergedSource::write(Frame frame, const Turn& turn) {
  if (turn.interface && info_.interfaces[*turn.interface].link_type == frame.link_type)
    frame.interface = *turn.interface;
  writer_->write(frame, info_);
}

std::optional<double> MergedSource::progress() const {
  // The survey was the first half.
  return 0.5 + static_cast<double>(frames_read_) / static_cast<double>(2 * survey_.frames + 1);
}

std::optional<std::uint16_t> MergedSource::interface_of(const JobRoute* route, const Packet& packet,
                                                        std::uint16_t capture) const {
  if (route == nullptr || route->capture == capture || !is_traceable(packet)) return std::nullopt;
  const Capture& first = captures_[route->capture];
  if (route->interface >= first.interfaces) return std::nullopt;
  return first.first_interface + route->interface;
}

void MergedSource::keep_routes(std::span<Packet> packets) const {
  RouteFinder routes{survey_.routes};
  for (Packet& packet : packets) {
    const JobRoute* route = routes.route_of(packet);
    const auto interface = interface_of(route, packet, owners_[packet.interface]);
    if (!interface) continue;
    packet.interface = *interface;
    packet.vlan = route->vlan;
    packet.ttl = route->ttl;
    packet.cooked = route->cooked;
  }
}

}  // namespace rdmascope
