#pragma once

#include <fmt/format.h>

#include <string>

#include "model/census.h"

namespace rdmascope {

/// ICMP "packet too big" from 192.0.2.1
inline std::string icmp_text(const IcmpError& error) {
  constexpr const char* names[] = {"packet too big", "time exceeded", "port unreachable",
                                   "administratively prohibited", "destination unreachable"};
  return fmt::format("ICMP \"{}\" from {}", names[static_cast<int>(error.kind)],
                     error.reporter.text());
}

}  // namespace rdmascope
