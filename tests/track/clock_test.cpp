#include "track/clock.h"

#include <doctest/doctest.h>

#include <initializer_list>

namespace rdmascope::test {
namespace {

/// How many ticks pass from 1000.5 s on, as the timestamps go through these milliseconds.
Tick ticks_through(std::initializer_list<Nanos> milliseconds) {
  PacketClock clock;
  clock.advance_to(1'000'500 * millisecond);
  const Tick start = clock.tick();
  for (const Nanos each : milliseconds) {
    const Tick before = clock.tick();
    const bool changed = clock.is_news(each * millisecond) && clock.advance_to(each * millisecond);
    CHECK(clock.tick() >= before);
    CHECK(changed == (clock.tick() != before));
  }
  return clock.tick() - start;
}

TEST_CASE("the clock ticks on whole seconds") {
  CHECK(ticks_through({1'000'999}) == 0);
  CHECK(ticks_through({1'001'000}) == 1);
  CHECK(ticks_through({1'001'900, 1'007'100}) == 7);
}

TEST_CASE("the clock waits out a small step back, and goes on after a large one") {
  CHECK(ticks_through({990'000, 995'000, 1'002'000}) == 2);
  CHECK(ticks_through({100'000, 103'000}) == 3);
}

TEST_CASE("one stray timestamp of zero takes no time") {
  CHECK(ticks_through({0, 1'000'600, 1'001'000}) == 1);
}

TEST_CASE("one stray timestamp far ahead takes no time, and two in a row do") {
  CHECK(ticks_through({9'000'000'000, 1'000'600, 1'001'000}) == 1);
  CHECK(ticks_through({9'000'000'000, 1'000'600, 9'000'000'000, 1'001'000}) == 1);
  CHECK(ticks_through({9'000'000'000, 9'000'000'001}) == 8'999'000);
}

}  // namespace
}  // namespace rdmascope::test
