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
    take(&ClassPlan::control_dscp);
    take(&ClassPlan::data_priorities);
    take(&ClassPlan::cnp_priorities);
    take(&ClassPlan::lossless_priorities);
    take(&ClassPlan::congestion_control);
  }
  return merged;
}

FabricOptions Policy::fabric_options() const {
  FabricOptions options{link_speed, trust, dscp_to_priority};
  // A site that names both its DSCPs and its priorities maps the one to the other.
  const auto imply = [&](const std::optional<CodeSet>& dscps,
                         const std::optional<CodeSet>& wanted) {
    if (!dscps || !wanted || wanted->empty()) return;
    for (const std::uint8_t dscp : *dscps) {
      std::optional<std::uint8_t>& priority = options.dscp_to_priority[dscp];
      const std::uint8_t usual = conventional_priority(dscp);
      if (!priority) priority = wanted->contains(usual) ? usual : *wanted->begin();
    }
  };
  imply(plan.data_dscp, plan.data_priorities ? plan.data_priorities : plan.lossless_priorities);
  imply(plan.cnp_dscp, plan.cnp_priorities);
  return options;
}

}  // namespace rdmascope
