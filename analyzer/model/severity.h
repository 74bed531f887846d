#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace rdmascope {

enum class Severity : std::uint8_t { off, note, warning, error };

inline constexpr std::string_view severity_names[] = {"off", "note", "warning", "error"};

constexpr std::string_view severity_name(Severity severity) {
  return severity_names[static_cast<int>(severity)];
}

constexpr std::optional<Severity> parse_severity(std::string_view name) {
  for (const Severity severity :
       {Severity::off, Severity::note, Severity::warning, Severity::error}) {
    if (severity_name(severity) == name) return severity;
  }
  return std::nullopt;
}

}  // namespace rdmascope
