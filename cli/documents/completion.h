// Shell completion, from the commands' own descriptions.
#pragma once

#include <string>

namespace rdmascope {

std::string bash_completion();
std::string zsh_completion();

}  // namespace rdmascope
