#include "options/times.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <cctype>
#include <optional>

#include "options/arguments.h"

namespace rdmascope {
namespace {

std::optional<Nanos> read_duration(std::string text) {
  std::erase(text, ' ');
  if (const auto micro = text.find("µ"); micro != std::string::npos) text.replace(micro, 2, "u");
  if (text.ends_with("min")) text.resize(text.size() - 2);
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0) text += 's';
  absl::Duration duration;
  if (!absl::ParseDuration(text, &duration)) return std::nullopt;
  const Nanos time = absl::ToInt64Nanoseconds(duration);
  return time >= 0 && time <= latest_time ? std::optional{time} : std::nullopt;
}

std::optional<Nanos> read_date(std::string text, const char* zone_format) {
  if (text.size() > 10 && text[10] == ' ') text[10] = 'T';
  if (text.ends_with(" UTC")) text.replace(text.size() - 4, 4, "Z");
  for (const std::string format : {"%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%dT%H:%M", "%Y-%m-%d"}) {
    absl::Time moment;
    if (!absl::ParseTime(format + zone_format, text, &moment, nullptr)) continue;
    const Nanos time = absl::ToUnixNanos(moment);
    if (time >= 0 && time <= latest_time) return time;
  }
  return std::nullopt;
}

}  // namespace

Nanos duration_option(std::string_view name, const std::string& text) {
  if (const auto duration = read_duration(text); duration && *duration > 0) return *duration;
  throw UsageError{
      fmt::format("--{} takes a duration such as 30, 250ms or 5m, not '{}'", name, text)};
}

TimeBound time_bound_option(std::string_view name, const std::string& text) {
  const bool epoch = text.starts_with('@');
  if (const auto time = read_duration(text.substr(epoch ? 1 : 0))) {
    constexpr Nanos longest_capture = second * 3600 * 24 * 365;
    return {*time, !epoch && *time < longest_capture};
  }
  if (const auto time = read_date(text, " %Ez")) return {*time, false};
  if (read_date(text, "")) {
    throw UsageError{fmt::format(
        "--{} '{}' has no time zone: add Z for UTC, or an offset such as +01:00", name, text)};
  }
  throw UsageError{
      fmt::format("--{} takes a time from the first frame (2.5, 250ms) or a date and "
                  "time (2026-03-01T12:00:00Z), not '{}'",
                  name, text)};
}

}  // namespace rdmascope
