// How rules and tables speak of what switches report through sFlow.
#pragma once

#include <cstdint>
#include <string>

#include "model/counted/sflow_facts.h"
#include "rules/rule.h"

namespace rdmascope {

/// "port 7", or "port Ethernet24 (ifIndex 7)" where the switch has named it.
std::string switch_port_text(const SwitchPort& port, const SflowFacts& sflow);
/// "no buffer space", or "code 410".
std::string drop_reason_text(std::uint32_t reason);
/// Adds a finding for each port whose PFC watchdog has counted a storm.
void report_counted_storms(const Facts& facts, Verdicts& out);

}  // namespace rdmascope
