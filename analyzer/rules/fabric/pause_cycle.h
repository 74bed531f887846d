#pragma once

#include <span>
#include <vector>

#include "model/fabric/pause_facts.h"

namespace rdmascope {

/// Held links, each waiting for the next, and the last for the first.
struct PauseCycle {
  std::vector<const HeldLink*> links;
  /// How long all were held together.
  Nanos duration = 0;
  /// Some ports were taken for one switch only because their MACs are close.
  bool guessed = false;
};

/// The two directions of one link.
bool are_opposite(const HeldLink& a, const HeldLink& b);
/// How long two links were held together. With clocks that cannot be compared, the shorter time.
Nanos held_together(const HeldLink& a, const HeldLink& b);
/// Cycles over two or more links that last `least` or longer. No link is in two of them.
std::vector<PauseCycle> find_pause_cycles(std::span<const HeldLink> links, Nanos least);

}  // namespace rdmascope
