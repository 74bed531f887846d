#pragma once

#include <vector>

#include "track/fabric/fabric_facts.h"

namespace rdmascope {

/// The longest pause of each link and priority, where it lasted and was obeyed.
std::vector<HeldLink> find_held_links(const FabricFacts& facts);

}  // namespace rdmascope
