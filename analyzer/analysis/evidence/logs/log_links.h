// Ties the errors of the logs to the streams and findings of a capture.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/evidence/logs/logs.h"
#include "model/report.h"

namespace rdmascope::evidence {

enum class Coverage : std::uint8_t {
  /// A finding accounts for the error.
  explained,
  /// The capture has the error's traffic, and no finding that would cause it.
  unexplained,
  /// The capture lacks that traffic or that time, or the line does not say which traffic it means.
  not_covered,
};
/// By Coverage.
inline constexpr std::string_view coverage_names[] = {"explained", "unexplained", "not-covered"};

struct LogLink {
  Coverage coverage = Coverage::not_covered;
  /// "qp", "gid", "peer", "host" or "time"; empty if nothing ties it.
  std::string_view tied_by;
  std::vector<StreamId> streams;
  /// The faults on those streams and their causes. One that accounts for the error comes first.
  std::vector<std::uint32_t> findings;
  /// For an error that nothing ties: the findings that would cause one like it.
  std::vector<std::uint32_t> alike;
  /// It names no address, QP or known host.
  bool anonymous = false;
  /// By the log's clock, how long after the capture's end it came; negative if before its start.
  std::optional<Nanos> outside_by;
  /// The host at the other end; empty if unknown.
  std::string peer;
  std::optional<std::uint32_t> rank;
  /// It is its process's first error, flushes aside.
  bool first = false;
  /// For a flush, the event that caused it.
  std::optional<std::size_t> follows;
};

/// One for each of `logs.events`.
std::vector<LogLink> link_log_events(const Logs& logs, const CaptureReport& report);

}  // namespace rdmascope::evidence
