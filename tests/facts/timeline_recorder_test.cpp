#include "facts/timeline/timeline_recorder.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <vector>

#include "support/packet_builder.h"

namespace rdmascope::test {
namespace {

struct ChartRecording {
  TimelineRecorder recorder{{.bins = 100, .points = 600}};
  FrameNumber frames = 0;
  std::vector<Packet> packets;
  std::vector<Observation> seen;

  void send(Nanos time, StreamId stream = 0, std::uint16_t marks = 0) {
    packets.push_back({.time = time,
                       .frame = ++frames,
                       .payload_length = 1000,
                       .opcode = op::write_only,
                       .kind = PacketKind::rdma});
    seen.push_back({.stream = stream,
                    .marks = static_cast<std::uint16_t>(marks | mark::sequenced),
                    .sequence = static_cast<std::int64_t>(frames)});
  }
  rdmascope::Timeline finish(StreamId stream = 0) {
    recorder.record(packets, seen);
    return recorder.finish(std::array{stream});
  }
};

bool has_frame(const rdmascope::Timeline& timeline, FrameNumber frame) {
  const auto& points = timeline.streams.back().points;
  return std::any_of(points.begin(), points.end(),
                     [&](const SequencePoint& point) { return point.frame == frame; });
}

TEST_CASE("thinning keeps every byte's count, and a lone resend far from a storm") {
  ChartRecording recording;
  constexpr FrameNumber lone = 90'001;
  for (FrameNumber frame = 1; frame <= 100'000; ++frame) {
    const bool resent = (frame > 1000 && frame <= 41'000) || frame == lone;
    recording.send(frame * microsecond, 0, resent ? mark::retransmission : 0);
  }
  const rdmascope::Timeline timeline = recording.finish();
  TimeBin all;
  for (const TimeBin& bin : timeline.bins) all.add(bin);
  CHECK(timeline.bins.size() <= 100);
  CHECK(all.resent_bytes == 40'001'000);
  CHECK(all.new_bytes == 59'999'000);
  CHECK(timeline.streams[0].points.size() <= 600);
  CHECK(timeline.streams[0].thinned);
  CHECK(has_frame(timeline, lone));
  // What led up to the first resend is there packet by packet.
  for (FrameNumber frame = 990; frame <= 1010; ++frame) CHECK(has_frame(timeline, frame));
}

TEST_CASE("wild and backward timestamps cost no resolution") {
  ChartRecording recording;
  recording.send(latest_time);
  for (int step = 50; step > 0; --step) recording.send(second + step * millisecond);
  recording.send(0);
  const rdmascope::Timeline timeline = recording.finish();
  CHECK(timeline.bins.size() == 52);
  CHECK(std::is_sorted(timeline.bins.begin(), timeline.bins.end(),
                       [](const TimeBin& a, const TimeBin& b) { return a.index < b.index; }));
  CHECK(timeline.streams[0].points.size() == 52);
}

TEST_CASE("among very many streams, a late one is followed from its first anomaly") {
  ChartRecording recording;
  for (StreamId stream = 0; stream < 10'000; ++stream) recording.send(second, stream);
  recording.send(2 * second, 9999, mark::retransmission);
  CHECK(has_frame(recording.finish(9999), 10'001));
}

TEST_CASE("a mirror's copies are not goodput") {
  ChartRecording recording;
  recording.send(second);
  recording.send(second, 0, mark::duplicate);
  CHECK(recording.finish().bins.at(0).new_bytes == 1000);
}

}  // namespace
}  // namespace rdmascope::test
