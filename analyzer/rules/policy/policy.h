#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "rules/severity.h"
#include "track/fabric/fabric_options.h"
#include "wire/address.h"

namespace rdmascope {

struct RuleSettings {
  std::optional<Severity> severity;
  std::map<std::string, double, std::less<>> thresholds;
};

/// What a site expects of its fabric.
struct Policy {
  /// Bits a second; 0 when unknown.
  std::uint64_t link_speed = 0;
  std::map<std::string, RuleSettings, std::less<>> rules;
  std::map<Address, std::string> host_names;

  FabricOptions fabric_options() const { return {.link_speed = link_speed}; }
};

/// Throws InputError with the file, the line and the cause.
Policy load_policy(const std::string& path);
/// Reads "100G" or "100 Gb/s" as bits a second. Throws InputError.
std::uint64_t parse_link_speed(const std::string& text);

}  // namespace rdmascope
