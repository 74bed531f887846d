#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace rdmascope {

struct SubnetFacts {
  /// Node descriptions by LID, safe to print.
  std::map<std::uint16_t, std::string> names;
};

}  // namespace rdmascope
