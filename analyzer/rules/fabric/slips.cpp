#include "rules/fabric/slips.h"

#include <fmt/format.h>

namespace rdmascope {

std::string likely_slip(const ClassTraffic& traffic, const ClassPlan& plan) {
  if (!traffic.marking.dscp) return {};
  const unsigned dscp = *traffic.marking.dscp;
  if (dscp == 0 && traffic.always_marked()) {
    return " Every packet is CE, and priority 3 typed as the ToS would make them CE from birth.";
  }
  if (dscp == 0) return " DSCP 0 is what an unset ToS gives, or a switch that wipes it.";
  for (const unsigned meant : plan.data_dscp.value_or(CodeSet{26})) {
    if (dscp == meant) continue;
    if (dscp == meant >> 2) {
      return fmt::format(" DSCP {} is what {} typed as the ToS gives: the ToS is the DSCP × 4.",
                         dscp, meant);
    }
    if (!plan.data_dscp) continue;
    if (dscp == meant >> 3) return fmt::format(" Priority {} seems to be typed as the DSCP.", dscp);
    for (const unsigned tos : {meant * 4, meant * 4 + 2}) {
      if (dscp == tos % 64) return fmt::format(" ToS {} seems to be typed as the DSCP.", tos);
    }
  }
  if (!traffic.always_marked()) return {};
  return fmt::format(" Every packet is CE, as it is from birth with ToS {} in place of {}.",
                     dscp * 4 + 3, dscp * 4 + 2);
}

}  // namespace rdmascope
