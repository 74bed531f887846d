// The input of the targets that take packets: frames, in a form that any bytes can be read as.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "base/bytes.h"
#include "support/trace.h"

namespace rdmascope::test::fuzz {

struct Scene {
  Record record;
  /// Mostly off, or every mutated packet would be dismissed as damaged.
  bool check_crcs = false;
};
using Script = std::vector<Scene>;
using Random = std::mt19937;

/// Each frame gets a buffer of its exact size, so that AddressSanitizer sees any read past it.
Script read_script(Bytes input);
/// Leaves out the frames that do not fit.
Buffer write_script(const Script& script, std::size_t most_bytes);

/// Flips, overwrites, inserts or removes a few bytes, mostly near the start, where headers are.
void mutate_bytes(Buffer& bytes, Random& random);
/// Drops, repeats, moves or cuts frames, makes the clock jump, or has `change` alter a frame.
void mutate_script(Script& script, Random& random, const std::function<void(Buffer&)>& change);

}  // namespace rdmascope::test::fuzz
