#include "rules/causes.h"

namespace rdmascope {

void link_causes(std::vector<Finding>& findings, const Facts& /*facts*/) {
  for (std::uint32_t id = 0; id < findings.size(); ++id) findings[id].id = id;
}

}  // namespace rdmascope
