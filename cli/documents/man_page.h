#pragma once

#include <string>

namespace rdmascope {

/// rdmascope(1), from the commands' own descriptions.
std::string man_page();

}  // namespace rdmascope
