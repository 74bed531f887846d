// A short, seeded pass over the fuzzing targets. tests/fuzz/run searches for longer.
#include <doctest/doctest.h>

#include <algorithm>

#include "fuzz/harness/script.h"
#include "fuzz/harness/targets.h"
#include "support/paths.h"

namespace rdmascope::test::fuzz {
namespace {

/// A spread over the folders, the faults and the file formats.
Captures some_captures() {
  const Captures all = captures_under(testdata(""));
  Captures some;
  for (std::size_t index = 0; index < all.size(); ++index) {
    const bool opens_folder =
        index == 0 || all[index].parent_path() != all[index - 1].parent_path();
    if (opens_folder || index % 11 == 0 || all[index].extension() == ".pcapng") {
      some.push_back(all[index]);
    }
  }
  return some;
}

Buffer mutated(Buffer input, const Target& target, Random& random) {
  const auto change = [&](Buffer& bytes) { mutate_bytes(bytes, random); };
  Script script = target.takes_frames ? read_script(input) : Script{};
  // Text hardly survives one change, and a long script hardly notices it.
  for (std::size_t count = 1 + random() % (2 + script.size() / 4); count > 0; --count) {
    target.takes_frames ? mutate_script(script, random, change) : change(input);
  }
  return target.takes_frames ? write_script(script, target.most_bytes) : input;
}

TEST_CASE("mutated input breaks no reader, tracker, rule or format") {
  constexpr std::size_t bytes_for_each_target = 200'000;
  constexpr std::size_t cost_of_a_run = 1500;
  const Captures captures = some_captures();
  for (const Target& target : targets()) {
    CAPTURE(std::string{target.name});
    const std::vector<Buffer> seeds =
        target.seeds(captures, std::min<std::size_t>(target.most_bytes, 32 << 10));
    REQUIRE(!seeds.empty());
    Random random{4791};
    for (std::size_t spent = 0, run = 0; spent < bytes_for_each_target; ++run) {
      CAPTURE(run);
      const Buffer input = mutated(seeds[random() % seeds.size()], target, random);
      CHECK_NOTHROW(target.run(input));
      spent += input.size() + cost_of_a_run;
    }
  }
}

}  // namespace
}  // namespace rdmascope::test::fuzz
