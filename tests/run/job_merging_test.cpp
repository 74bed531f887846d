#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <set>

#include "run/job/earliest.h"
#include "run/job/first_sightings.h"

namespace rdmascope::test {
namespace {

TEST_CASE("a packet passes as often as the capture that shows it most") {
  std::mt19937 random{4791};
  for (const std::uint16_t captures : {1, 2, 3, 4}) {
    // The number of witnesses may be unknown, and then nothing can be forgotten early.
    for (const std::uint16_t witnesses : {captures, std::uint16_t{UINT16_MAX}}) {
      FirstSightings sightings{millisecond};
      std::map<std::uint64_t, std::array<int, 4>> shown;
      int wrong = 0;
      // Three times its memory pass, but no packet is away for as long as that.
      for (Nanos time = 0; time < 3 * millisecond; time += 2 * microsecond) {
        const std::uint64_t packet = random() % 20;
        const std::uint16_t capture = random() % captures;
        const int most = std::ranges::max(shown[packet]);
        const bool expected = ++shown[packet][capture] > most;
        wrong += sightings.is_new(packet, capture, witnesses, time) != expected ? 1 : 0;
      }
      CHECK_MESSAGE(wrong == 0, captures, " captures, ", witnesses, " witnesses");
    }
  }
}

TEST_CASE("the capture with the earliest frame comes first, and the lower of two that tie") {
  std::mt19937 random{4791};
  for (const std::uint16_t captures : {1, 2, 5, 32, 37}) {
    Earliest earliest{captures};
    std::set<std::pair<Nanos, std::uint16_t>> waiting;
    const auto queue = [&](std::uint16_t capture) {
      const auto time = static_cast<Nanos>(random() % 50);
      earliest.set(capture, time);
      waiting.emplace(time, capture);
    };
    for (std::uint16_t capture = 0; capture < captures; ++capture) queue(capture);
    while (!waiting.empty()) {
      const std::uint16_t capture = waiting.extract(waiting.begin()).value().second;
      REQUIRE(!earliest.empty());
      REQUIRE(earliest.capture() == capture);
      random() % 10 == 0 ? earliest.remove(capture) : queue(capture);
    }
    CHECK(earliest.empty());
  }
}

}  // namespace
}  // namespace rdmascope::test
