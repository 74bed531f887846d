#include "support/trace.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "report/json/json_report.h"
#include "run/diagnose.h"
#include "run/pipeline.h"

namespace rdmascope::test {

Frame Record::frame(FrameNumber number) const {
  const auto size = static_cast<std::uint32_t>(bytes.size());
  return {bytes.data(), time,      size,     wire_length != 0 ? wire_length : size,
          number,       interface, link_type};
}

void Record::cut_to(std::size_t length) {
  if (bytes.size() <= length) return;
  if (wire_length == 0) wire_length = bytes.size();
  bytes = Buffer(bytes.begin(), bytes.begin() + length);
}

Facts facts_of(const Trace& trace, const Policy& policy) {
  Engine engine{RunOptions{.policy = policy}.engine_options()};
  FrameNumber number = 0;
  for (const Record& record : trace) engine.feed(decode(record.frame(++number)));
  return engine.finish();
}

CaptureReport report_of(Facts facts, const Policy& policy) {
  return diagnose("trace", std::move(facts), policy);
}

std::string json_of(CaptureReport report) {
  Report whole;
  whole.captures.push_back(std::move(report));
  std::ostringstream text;
  write_json(whole, text);
  return text.str();
}

CaptureReport analyze(const Trace& trace, const Policy& policy) {
  return report_of(facts_of(trace, policy), policy);
}

CaptureReport analyze_file(const std::string& path, const Policy& policy) {
  return diagnose(path, gather_facts(*open_capture(path), {.policy = policy}), policy);
}

RuleIds rules_fired(const CaptureReport& report) {
  RuleIds ids;
  for (const Finding& finding : report.findings) ids.insert(finding.rule);
  return ids;
}

RuleIds alarms(const CaptureReport& report) {
  RuleIds ids;
  for (const Finding& finding : report.findings) {
    if (finding.severity > Severity::note) ids.insert(finding.rule);
  }
  return ids;
}

const Finding& finding_of(const CaptureReport& report, const std::string& rule) {
  for (const Finding& finding : report.findings) {
    if (finding.rule == rule) return finding;
  }
  throw std::runtime_error{"no finding of " + rule};
}

bool is_inconclusive(const CaptureReport& report, const std::string& rule) {
  return std::any_of(report.inconclusive.begin(), report.inconclusive.end(),
                     [&](const Inconclusive& entry) { return entry.rule == rule; });
}

PcapFile::PcapFile(const std::string& path, LinkType link_type, std::uint32_t snap_length)
    : file_{std::fopen(path.c_str(), "wb"), std::fclose}, snap_length_{snap_length} {
  if (!file_) throw std::system_error{errno, std::generic_category(), path};
  const std::array<std::uint32_t, 6> header{
      0xa1b23c4d, 0x00040002, 0, 0, snap_length, static_cast<std::uint32_t>(link_type)};
  std::fwrite(header.data(), sizeof header, 1, file_.get());
}

void PcapFile::write(Nanos time, const Buffer& bytes, std::uint32_t wire_length) {
  const auto size = static_cast<std::uint32_t>(bytes.size());
  const std::array<std::uint32_t, 4> header{
      static_cast<std::uint32_t>(time / second), static_cast<std::uint32_t>(time % second),
      std::min(size, snap_length_), wire_length != 0 ? wire_length : size};
  if (std::fwrite(header.data(), sizeof header, 1, file_.get()) != 1 ||
      std::fwrite(bytes.data(), 1, header[2], file_.get()) != header[2]) {
    throw std::system_error{errno, std::generic_category(), "writing a capture"};
  }
}

void write_pcap(const std::string& path, const Trace& trace) {
  PcapFile file{path, trace.empty() ? LinkType::ethernet : trace[0].link_type};
  for (const Record& record : trace) file.write(record.time, record.bytes, record.wire_length);
}

}  // namespace rdmascope::test
