#include "rules/policy/policy.h"

namespace rdmascope {

ClassPlan Policy::plan_for(const Address& a, const Address& b) const {
  ClassPlan merged = plan;
  for (const PlanException& exception : exceptions) {
    if (!any_contains(exception.hosts, a) && !any_contains(exception.hosts, b)) continue;
    const auto take = [&](auto member) {
      if (exception.plan.*member) merged.*member = exception.plan.*member;
    };
    take(&ClassPlan::data_dscp);
    take(&ClassPlan::cnp_dscp);
    take(&ClassPlan::data_priorities);
    take(&ClassPlan::cnp_priorities);
    take(&ClassPlan::lossless_priorities);
    take(&ClassPlan::congestion_control);
  }
  return merged;
}

}  // namespace rdmascope
