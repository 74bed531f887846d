#include "report/html/chart_data.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>

#include "report/tables.h"
#include "report/xml_text.h"

namespace rdmascope {
namespace {

/// The captures on a page share these. A stream takes about 25 bytes.
constexpr std::size_t most_indexed_streams = 100'000;

/// No text in it can end its script element or open a comment there.
std::string embeddable(const Json& json) {
  return absl::StrReplaceAll(json.dump(-1, ' ', false, Json::error_handler_t::replace),
                             {{"<", "\\u003c"}});
}

std::string columns_json(const NumberColumns& columns) {
  std::vector<std::string> lists;
  lists.reserve(columns.differences().size());
  for (const auto& column : columns.differences())
    lists.push_back(fmt::format("[{}]", fmt::join(column, ",")));
  return fmt::format("[{}]", fmt::join(lists, ","));
}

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

std::string traffic_json(const Timeline& timeline, Nanos start) {
  std::vector<Nanos> times;
  times.reserve(timeline.bins.size());
  for (const TimeBin& bin : timeline.bins) times.push_back(bin.index * timeline.bin_width - start);
  return fmt::format(
      R"({{"binWidth":{},"times":[{}],"newBytes":{},"resentBytes":{},"ceMarks":{},"cnps":{},)"
      R"("latencySamples":{},"latencySum":{},"latencyMost":{}}})",
      timeline.bin_width, fmt::join(times, ","), bin_column(timeline, &TimeBin::new_bytes),
      bin_column(timeline, &TimeBin::resent_bytes), bin_column(timeline, &TimeBin::ce_marks),
      bin_column(timeline, &TimeBin::cnps), bin_column(timeline, &TimeBin::latency_samples),
      bin_column(timeline, &TimeBin::latency_sum), bin_column(timeline, &TimeBin::latency_most));
}

std::string trace_json(const StreamTimeline& line, const Stream& stream, Nanos start) {
  const bool reversed =
      stream.transport == Transport::iwarp &&
      !goes_upward(stream.src, stream.src_qp.value_or(0), stream.dst, stream.dst_qp);
  NumberColumns columns{4};
  for (const SequencePoint& point : line.points) {
    columns.add_row(point.time - start, point.sequence, point.frame,
                    reversed ? seen_from_other_end(point.kind) : point.kind);
  }
  return fmt::format(R"("{}":{{"thinned":{},"columns":{}}})", line.stream, line.thinned,
                     columns_json(columns));
}

std::string streams_json(const CaptureReport& capture, std::size_t room) {
  const Nanos start = capture.span.first.time;
  const std::vector<StreamId> featured =
      featured_streams(capture, capture.timeline ? capture.timeline->chosen : no_stream);
  std::vector<StreamId> ids = notable_streams(capture, room);
  ids.insert(ids.end(), featured.begin(), featured.end());
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());

  std::vector<Address> hosts;
  std::map<Address, std::size_t> places;
  const auto place_of = [&](const Address& host) {
    const auto [found, is_new] = places.try_emplace(host, hosts.size());
    if (is_new) hosts.push_back(host);
    return found->second;
  };
  NumberColumns index{10};
  for (const StreamId id : ids) {
    const Stream& stream = capture.streams[id];
    const int kind = stream.transport == Transport::iwarp ? 1
                     : stream.transport == Transport::ud  ? 2
                                                          : 0;
    const std::size_t src = place_of(stream.src);
    index.add_row(id, src, place_of(stream.dst), stream.src_qp ? std::int64_t{*stream.src_qp} : -1,
                  stream.dst_qp, kind, stream.span.empty() ? 0 : stream.span.first.time - start,
                  stream.span.duration(), stream.packets, stream.retransmitted_packets);
  }
  std::vector<std::string> traces;
  for (const StreamTimeline& line : capture.timeline->streams) {
    if (std::binary_search(ids.begin(), ids.end(), line.stream))
      traces.push_back(trace_json(line, capture.streams[line.stream], start));
  }
  return fmt::format(R"({{"hosts":{},"columns":{},"unindexed":{},"first":{},"traces":{{{}}}}})",
                     embeddable(hosts_json(hosts, capture.names)), columns_json(index),
                     capture.streams.size() - ids.size(), featured.front(), fmt::join(traces, ","));
}

/// The data of charts/findings.js.
Json faults_json(const CaptureReport& capture) {
  constexpr std::size_t most_faults = 4;
  const Nanos start = capture.span.first.time;
  Json faults = Json::array();
  for (const Finding& finding : capture.findings) {
    if (finding.severity < Severity::warning || finding.span.empty()) continue;
    const std::span<const Span> episodes = finding.episodes.spans();
    Json& fault = faults.emplace_back();
    fault["label"] = fmt::format("{} (finding {})", finding.rule, finding.id);
    fault["isError"] = finding.severity == Severity::error;
    for (const Span& span : episodes.empty() ? std::span<const Span>{&finding.span, 1} : episodes) {
      const Nanos from = span.first.time - start;
      fault["spans"].push_back(Json::array({from, from + span.duration()}));
    }
    if (faults.size() == most_faults) break;
  }
  return faults;
}

}  // namespace

void NumberColumns::add(std::initializer_list<std::int64_t> row) {
  std::size_t column = 0;
  for (const std::int64_t number : row) {
    // Unsigned, so that absurd timestamps cannot overflow.
    differences_[column].push_back(static_cast<std::int64_t>(
        static_cast<std::uint64_t>(number) - static_cast<std::uint64_t>(last_[column])));
    last_[column++] = number;
  }
}

Json hosts_json(std::span<const Address> hosts, const HostNames& names) {
  Json list = Json::array();
  for (const Address& host : hosts) {
    const auto name = names.names.find(host);
    list.push_back(Json::array(
        {host.text(), name == names.names.end() ? "" : name->second, names.label(host)}));
  }
  return list;
}

StreamId worst_stream(const CaptureReport& capture, const Finding& finding) {
  const Stream* worst = nullptr;
  for (const StreamId id : finding.streams) {
    const Stream* stream = capture.streams.find(id);
    if (stream == nullptr) continue;
    if (worst == nullptr || stream->retransmitted_packets > worst->retransmitted_packets)
      worst = stream;
  }
  return worst == nullptr ? no_stream : worst->id;
}

std::vector<StreamId> featured_streams(const CaptureReport& capture, StreamId chosen) {
  constexpr std::size_t most_featured = 32;
  std::vector<StreamId> ids;
  const auto add = [&](StreamId id) {
    if (id != no_stream && ids.size() < most_featured &&
        std::find(ids.begin(), ids.end(), id) == ids.end())
      ids.push_back(id);
  };
  if (capture.streams.find(chosen) != nullptr) add(chosen);
  for (const Finding& finding : capture.findings) add(worst_stream(capture, finding));
  for (const StreamId id : notable_streams(capture, most_featured / 2)) add(id);
  return ids;
}

std::string chart_data_html(const CaptureReport& capture, std::size_t sharers) {
  std::string html;
  const auto add = [&](std::string_view name, std::string_view json) {
    html += fmt::format("<script type=\"application/json\" data-chart=\"{}\">{}</script>\n",
                        xml_escaped(name), json);
  };
  if (capture.timeline && !capture.timeline->bins.empty())
    add("traffic", traffic_json(*capture.timeline, capture.span.first.time));
  if (capture.timeline && !capture.streams.empty())
    add("streams", streams_json(capture, most_indexed_streams / sharers));
  if (const Json faults = faults_json(capture); !faults.empty())
    add("findings", embeddable(faults));
  for (const auto& [name, data] : capture.charts) add(name, embeddable(data));
  return html;
}

}  // namespace rdmascope
