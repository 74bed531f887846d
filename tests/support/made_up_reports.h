#pragma once

#include <string>

#include "model/report.h"

namespace rdmascope::test {

inline Address host_number(std::uint32_t number) { return Address::ipv4(0x0a000000 + number); }

/// A stream from each of `senders` hosts, numbered from 1, to host 100.
inline CaptureReport quiet_capture(std::uint64_t packets = 10'000, std::uint32_t senders = 2) {
  CaptureReport capture{.path = "run/job.pcap"};
  capture.span = {{1, 1000 * second}, {static_cast<FrameNumber>(packets), 1001 * second}};
  capture.totals.frames = capture.totals.rdma_packets = packets;
  for (StreamId id = 0; id < senders; ++id) {
    capture.streams.push_back({{.id = id, .src = host_number(id + 1), .dst = host_number(100)},
                               {},
                               {.span = capture.span}});
  }
  return capture;
}

inline Finding& add_finding(CaptureReport& capture, const std::string& rule, Severity severity,
                            StreamId stream = 0, Nanos time_lost = 0) {
  Finding& finding = capture.findings.emplace_back();
  finding.id = static_cast<std::uint32_t>(capture.findings.size() - 1);
  finding.rule = rule;
  finding.severity = severity;
  finding.summary = "Something happened.";
  finding.streams = {stream};
  finding.hosts = {capture.streams[stream].src, capture.streams[stream].dst};
  finding.span = capture.span;
  finding.time_lost = time_lost;
  return finding;
}

}  // namespace rdmascope::test
