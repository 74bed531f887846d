// A capture held in memory, and the ways to analyse one.
#pragma once

#include <cstdio>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "model/facts.h"
#include "model/report.h"
#include "rules/policy/policy.h"
#include "support/packet_builder.h"

namespace rdmascope::test {

struct Record {
  Nanos time = 0;
  Buffer bytes;
  LinkType link_type = LinkType::ethernet;
  std::uint16_t interface = 0;
  /// 0 when `bytes` is the whole frame.
  std::uint32_t wire_length = 0;

  Frame frame(FrameNumber number = 1) const;
  /// As a snap length would.
  void cut_to(std::size_t length);
};

using Trace = std::vector<Record>;
using RuleIds = std::set<std::string>;

Facts facts_of(const Trace& trace, const Policy& policy = {});
CaptureReport report_of(Facts facts, const Policy& policy = {});
CaptureReport analyze(const Trace& trace, const Policy& policy = {});
CaptureReport analyze_file(const std::string& path, const Policy& policy = {});

std::string json_of(CaptureReport report);
RuleIds rules_fired(const CaptureReport& report);
/// The rules that raised a warning or an error.
RuleIds alarms(const CaptureReport& report);
/// The first finding of a rule. Throws if there is none.
const Finding& finding_of(const CaptureReport& report, const std::string& rule);
bool is_inconclusive(const CaptureReport& report, const std::string& rule);

/// Writes a nanosecond pcap, record by record.
class PcapFile {
 public:
  PcapFile(const std::string& path, LinkType link_type, std::uint32_t snap_length = 262'144);
  void write(Nanos time, const Buffer& bytes, std::uint32_t wire_length = 0);

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::uint32_t snap_length_;
};

void write_pcap(const std::string& path, const Trace& trace);

}  // namespace rdmascope::test
