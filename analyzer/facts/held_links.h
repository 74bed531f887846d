#pragma once

#include <string>
#include <vector>

#include "model/fabric/fabric_facts.h"

namespace rdmascope {

/// The longest pause of each link and priority, where it lasted and was obeyed.
std::vector<HeldLink> find_held_links(const FabricFacts& facts);

/// Adds the held links of another file, whose clock is `clock_offset` ahead if `clocks_aligned`.
void add_links(FabricFacts& into, const FabricFacts& other, Nanos clock_offset, bool clocks_aligned,
               const std::string& file_name);

}  // namespace rdmascope
