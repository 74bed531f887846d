#include "report/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"
#include "report/story.h"
#include "rules/rule.h"

namespace rdmascope {
namespace {

std::string goodput_text(const Stream& stream) {
  return stream.goodput() > 0 ? human_rate(stream.goodput()) : "-";
}

std::string latency_text(const LatencySummary& latency, Nanos value) {
  return latency.samples > 0 ? human_duration(value) : "-";
}

std::string short_host(const HostNames& names, const Address& address) {
  const auto found = names.names.find(address);
  return found == names.names.end() ? address.text() : found->second;
}

std::vector<StreamId> all_ids(const Streams& streams) {
  std::vector<StreamId> ids;
  ids.reserve(streams.size());
  for (const Stream& stream : streams) ids.push_back(stream.id);
  return ids;
}

std::string streams_title(std::size_t shown, std::size_t all) {
  return shown == all ? "Streams"
                      : fmt::format("The worst and busiest of {}", counted(all, "stream"));
}

auto suffering(const Stream& stream) {
  return std::tuple{stream.time_spent.lost(), stream.retransmitted_packets, stream.naks};
}

/// Moves the `count` greatest by `key` to the front of `ids`; ties go to the lower id.
template <typename Key>
void lead_with(std::span<StreamId> ids, std::size_t count, const Streams& streams, Key key) {
  std::partial_sort(ids.begin(), ids.begin() + count, ids.end(), [&](StreamId a, StreamId b) {
    return std::pair{key(streams[a]), b} > std::pair{key(streams[b]), a};
  });
}

std::string leading_rules(const CaptureReport& capture) {
  const Severity least =
      worst_severity(capture) == Severity::note ? Severity::note : Severity::warning;
  std::vector<std::string> rules;
  for (const Finding& finding : capture.findings) {
    if (!capture.fails(finding, least)) continue;
    if (std::find(rules.begin(), rules.end(), finding.rule) == rules.end()) {
      rules.push_back(finding.rule);
    }
  }
  return (least == Severity::note ? "notes: " : "") + listed(rules, 2);
}

}  // namespace

std::string time_spent_text(const TimeSpent& time, Transport transport) {
  using Part = std::pair<Nanos, const char*>;
  const bool tcp = transport == Transport::iwarp;
  std::array parts{Part{time.sending, "sending"},
                   Part{time.idle, "idle"},
                   Part{time.nak_recovery, tcp ? "TCP recovery" : "NAK recovery"},
                   Part{time.timeout, "timeouts"},
                   Part{time.rnr_wait, tcp ? "zero window" : "RNR waits"},
                   Part{time.paused, "paused"}};
  std::stable_sort(parts.begin(), parts.end(),
                   [](const Part& a, const Part& b) { return a.first > b.first; });
  double whole = 0;
  for (const Part& part : parts) whole += static_cast<double>(part.first);
  std::vector<std::string> shown;
  for (const Part& part : parts) {
    const auto share = static_cast<double>(part.first);
    if (share <= whole / 20 || shown.size() == 3) break;
    shown.push_back(fmt::format("{} {}", percent(share, whole), part.second));
  }
  return shown.empty() ? "-" : fmt::format("{}", fmt::join(shown, ", "));
}

std::string queue_pairs_text(const Stream& stream) {
  const auto number = [&](std::uint32_t qp) {
    return stream.transport == Transport::iwarp ? fmt::format(":{}", qp)
                                                : fmt::format("{:#08x}", qp);
  };
  return fmt::format("{} → {}", stream.src_qp ? number(*stream.src_qp) : "?",
                     number(stream.dst_qp));
}

bool is_all_iwarp(const Streams& streams) {
  return !streams.empty() && std::all_of(streams.begin(), streams.end(), [](const Stream& stream) {
    return stream.transport == Transport::iwarp;
  });
}

std::vector<StreamId> notable_streams(const CaptureReport& capture, std::size_t most) {
  const Streams& streams = capture.streams;
  std::vector<StreamId> ids = all_ids(streams);
  most = std::min(most, ids.size());
  const auto suffered =
      static_cast<std::size_t>(std::count_if(streams.begin(), streams.end(), [](const Stream& s) {
        return suffering(s) > suffering(Stream{});
      }));
  const std::size_t worst = std::min(suffered, most - most / 3);
  lead_with(ids, worst, streams, suffering);
  lead_with(std::span{ids}.subspan(worst), most - worst, streams, [](const Stream& s) {
    return std::pair{s.payload_bytes, s.packets};
  });
  ids.resize(most);
  return ids;
}

Table brief_stream_table(const CaptureReport& capture, std::span<const StreamId> ids) {
  Table table{streams_title(ids.size(), capture.streams.size()),
              {"Id", "Type", "From → to", "Packets", "Goodput", "Resent", "Time went to"}};
  for (const StreamId id : ids) {
    const Stream& stream = capture.streams[id];
    table.rows.push_back({std::to_string(id), std::string{transport_name(stream.transport)},
                          fmt::format("{} → {}", short_host(capture.names, stream.src),
                                      short_host(capture.names, stream.dst)),
                          grouped(stream.packets), goodput_text(stream),
                          grouped(stream.retransmitted_packets),
                          time_spent_text(stream.time_spent, stream.transport)});
  }
  return table;
}

Table stream_table(const Streams& streams, const HostNames& names) {
  return stream_table(streams, names, all_ids(streams));
}

Table stream_table(const Streams& streams, const HostNames& names, std::span<const StreamId> ids) {
  Table table{streams_title(ids.size(), streams.size()),
              {"Id", "Type", "From", "To", is_all_iwarp(streams) ? "Ports" : "QPs", "Pairing",
               "Packets", "Messages", "Payload", "Goodput", "Resent", "NAKs", "ACK median",
               "ACK p99", "Time went to"}};
  for (const StreamId id : ids) {
    const Stream& stream = streams[id];
    const LatencySummary& latency = stream.ack_latency;
    // TCP has no NAKs, and its ports pair the two directions.
    const bool tcp = stream.transport == Transport::iwarp;
    table.rows.push_back(
        {std::to_string(stream.id), std::string{transport_name(stream.transport)},
         names.label(stream.src), names.label(stream.dst), queue_pairs_text(stream),
         std::string{tcp ? "TCP" : pairing_name(stream.pairing)}, grouped(stream.packets),
         grouped(stream.messages), human_bytes(static_cast<double>(stream.payload_bytes)),
         goodput_text(stream), grouped(stream.retransmitted_packets),
         tcp ? "-" : grouped(stream.naks), latency_text(latency, latency.median),
         latency_text(latency, latency.p99), time_spent_text(stream.time_spent, stream.transport)});
  }
  return table;
}

Table finding_table(std::span<const Finding> findings) {
  Table table{"Findings", {"Id", "Severity", "Rule", "Frames", "Time lost", "Subject", "Summary"}};
  for (const Finding& finding : findings) {
    const Span& span = finding.span;
    table.rows.push_back(
        {std::to_string(finding.id), std::string{severity_name(finding.severity)}, finding.rule,
         span.empty() ? "-" : fmt::format("{}-{}", span.first.frame, span.last.frame),
         finding.time_lost > 0 ? human_duration(finding.time_lost) : "-", finding.subject,
         finding.summary});
  }
  return table;
}

Table incident_table(const CaptureReport& capture) {
  constexpr std::size_t most_findings = 12;
  Table table{"Timeline", {"Time (UTC)", "From start", "Frame", "Event"}};
  if (capture.span.empty()) return table;
  std::vector<std::pair<Moment, std::string>> events{{capture.span.first, "The capture starts."}};
  std::size_t told = 0;
  for (const Finding& finding : capture.findings) {
    const bool minor = finding.severity == Severity::note || only_restates(finding);
    if (finding.span.empty() || minor || told++ >= most_findings) continue;
    const std::string name = fmt::format("{} (finding {})", finding.rule, finding.id);
    const std::string subject = finding.subject.empty() ? "." : ": " + finding.subject;
    const Nanos duration = finding.span.duration();
    events.emplace_back(finding.span.first,
                        (duration > 0 ? "First sign of " + name : name) + subject);
    if (duration == 0) continue;
    events.emplace_back(finding.span.last,
                        fmt::format("Last sign of {}, after {}.", name, human_duration(duration)));
  }
  events.emplace_back(capture.span.last, "The capture ends.");
  std::stable_sort(events.begin(), events.end(),
                   [](const auto& a, const auto& b) { return a.first.time < b.first.time; });
  for (const auto& [moment, event] : events) {
    table.rows.push_back(
        {utc_time(moment.time),
         fmt::format("{:.6f} s", to_seconds(moment.time - capture.span.first.time)),
         std::to_string(moment.frame), event});
    table.subjects.push_back({.span = {moment, moment}});
  }
  return table;
}

Table checklist_table(const CaptureReport& capture) {
  constexpr const char* results[] = {"pass", "FAIL", "cannot tell"};
  Table table{"Checklist", {"Result", "Check", "Why"}};
  for (const Check& check : capture.checklist) {
    table.rows.push_back({results[static_cast<int>(check.result)], check.title, check.reason});
  }
  return table;
}

Table inconclusive_table(const CaptureReport& capture) {
  const bool has_capture = !capture.details.contains("counters_only");
  Table table{has_capture ? "This capture cannot tell" : "Left for a capture to settle",
              {"Rules", "Why"}};
  for (const Inconclusive& check : capture.inconclusive) {
    const auto same = std::find_if(table.rows.begin(), table.rows.end(),
                                   [&](const auto& row) { return row[1] == check.reason; });
    if (same == table.rows.end()) {
      table.rows.push_back({check.rule, check.reason});
    } else {
      same->front() += ", " + check.rule;
    }
  }
  return table;
}

Table summary_table(const Report& report) {
  Table table{"Captures", {"Capture", "Result", "Frames", "Resent", "Findings"}};
  for (const CaptureReport& capture : report.captures) {
    if (capture.error.empty()) continue;
    std::string_view cause = capture.error;
    if (cause.starts_with(capture.path + ": ")) cause.remove_prefix(capture.path.size() + 2);
    table.rows.push_back({capture_label(capture), "unreadable", "-", "-", printable(cause)});
  }
  for (const CaptureReport* capture : worst_first(report)) {
    table.rows.push_back({capture_label(*capture),
                          std::string{standing_word(standing_of(*capture))},
                          grouped(capture->totals.frames),
                          grouped(capture->totals.retransmitted_packets), leading_rules(*capture)});
  }
  return table;
}

}  // namespace rdmascope
