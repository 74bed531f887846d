#pragma once

#include <fmt/format.h>

#include <string>

#include "rules/rule.h"

namespace rdmascope {

/// ICMP "packet too big" from 192.0.2.1
inline std::string icmp_text(const IcmpError& error, const Verdicts& out) {
  constexpr const char* names[] = {"packet too big", "time exceeded", "port unreachable",
                                   "administratively prohibited", "destination unreachable"};
  return fmt::format("ICMP \"{}\" from {}", names[static_cast<int>(error.kind)],
                     out.host(error.reporter));
}

}  // namespace rdmascope
