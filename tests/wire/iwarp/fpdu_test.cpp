#include "wire/iwarp/fpdu.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace rdmascope::test {

TEST_CASE("an FPDU's header is found at any offset, after any near misses") {
  // The length, a tagged last segment of version 1, and an RDMAP WRITE of version 1.
  constexpr std::uint8_t header[] = {0, 14, 0xc1, 0x40};
  // Its control bytes pass, but it is too short for its own header.
  constexpr std::uint8_t near_miss[] = {0, 2, 0xc1, 0x40};
  std::mt19937 random{5044};
  for (std::size_t at = 0; at < 100; ++at) {
    std::vector<std::uint8_t> bytes(at + Fpdu::shortest_head + random() % 40, 0xee);
    if (at >= 4) std::ranges::copy(near_miss, &bytes[random() % (at - 3)]);
    CHECK(find_fpdu_start(bytes) == bytes.size() - Fpdu::shortest_head + 1);
    std::ranges::copy(header, &bytes[at]);
    CHECK(find_fpdu_start(bytes) == at);
  }
}

}  // namespace rdmascope::test
