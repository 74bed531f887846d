#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/subnet/subnet_model.h"

namespace rdmascope {

struct SubnetEvent {
  Moment moment;
  /// "link-down", "trap", "sweep" and so on.
  std::string_view kind;
  std::string text;
};

/// All that happened to the subnet, by frame.
std::vector<SubnetEvent> subnet_timeline(const SubnetModel& model);
std::string_view manager_state_name(ManagerState state);

}  // namespace rdmascope
