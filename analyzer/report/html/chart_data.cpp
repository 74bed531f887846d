#include "report/html/chart_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "report/tables.h"

namespace rdmascope {
namespace {

/// A JSON list, or an empty one where every value is 0.
template <typename Value>
std::string bin_column(const Timeline& timeline, Value value) {
  std::vector<std::int64_t> values;
  values.reserve(timeline.bins.size());
  for (const TimeBin& bin : timeline.bins)
    values.push_back(static_cast<std::int64_t>(std::invoke(value, bin)));
  if (std::all_of(values.begin(), values.end(), [](std::int64_t each) { return each == 0; }))
    return "[]";
  return fmt::format("[{}]", fmt::join(values, ","));
}

std::string stream_chart_json(const StreamTimeline& line, Nanos start) {
  std::string points;
  for (const SequencePoint& point : line.points) {
    points += fmt::format("{}{},{},{},{}", points.empty() ? "" : ",", point.time - start,
                          point.sequence, static_cast<int>(point.kind), point.frame);
  }
  return fmt::format(R"({{"id":{},"thinned":{},"points":[{}]}})", line.stream, line.thinned,
                     points);
}

}  // namespace

TimelineBudget timeline_budget(std::size_t captures) {
  const std::size_t sharers = std::clamp<std::size_t>(captures, 1, most_captures_on_a_page);
  const TimelineBudget whole;
  return {whole.bins / sharers, whole.points / sharers};
}

std::vector<StreamId> streams_to_chart(const CaptureReport& capture) {
  constexpr std::size_t most_charted = 32;
  std::vector<StreamId> ids;
  const auto add = [&](StreamId id) {
    if (ids.size() < most_charted && std::find(ids.begin(), ids.end(), id) == ids.end())
      ids.push_back(id);
  };
  for (const Finding& finding : capture.findings) {
    const auto worst = std::max_element(finding.streams.begin(), finding.streams.end(),
                                        [&](StreamId a, StreamId b) {
                                          return capture.streams[a].retransmitted_packets <
                                                 capture.streams[b].retransmitted_packets;
                                        });
    if (worst != finding.streams.end()) add(*worst);
  }
  for (const StreamId id : notable_streams(capture, most_charted / 2)) add(id);
  return ids;
}

std::string chart_json(const CaptureReport& capture) {
  const Timeline& timeline = *capture.timeline;
  const Nanos start = capture.span.first.time;
  std::vector<Nanos> starts;
  starts.reserve(timeline.bins.size());
  for (const TimeBin& bin : timeline.bins) starts.push_back(bin.index * timeline.bin_width - start);
  std::vector<std::string> pauses;
  for (std::size_t priority = 0; priority <= all_priorities; ++priority) {
    pauses.push_back(
        bin_column(timeline, [&](const TimeBin& bin) { return bin.pauses[priority]; }));
  }
  std::vector<std::string> streams;
  streams.reserve(timeline.streams.size());
  for (const StreamTimeline& line : timeline.streams)
    streams.push_back(stream_chart_json(line, start));
  return fmt::format(
      R"({{"startMs":{},"startNs":{},"duration":{},"binWidth":{},"binStarts":[{}],"newBytes":{},)"
      R"("resentBytes":{},"ceMarks":{},"cnps":{},"latencySamples":{},"latencySum":{},)"
      R"("latencyMost":{},"pauses":[{}],"streams":[{}]}})",
      start / millisecond, start % millisecond, capture.span.duration(), timeline.bin_width,
      fmt::join(starts, ","), bin_column(timeline, &TimeBin::new_bytes),
      bin_column(timeline, &TimeBin::resent_bytes), bin_column(timeline, &TimeBin::ce_marks),
      bin_column(timeline, &TimeBin::cnps), bin_column(timeline, &TimeBin::latency_samples),
      bin_column(timeline, &TimeBin::latency_sum), bin_column(timeline, &TimeBin::latency_most),
      fmt::join(pauses, ","), fmt::join(streams, ","));
}

}  // namespace rdmascope
