#include "track/rc/round_trip.h"

#include <doctest/doctest.h>

namespace rdmascope::test {

TEST_CASE("a round trip starts at its first sample, and moves an eighth of the way to each next") {
  RoundTrip trip;
  CHECK_FALSE(trip.known());
  trip.add(800);
  CHECK(trip.times(4) == 3200);
  trip.add(1600);
  CHECK(trip.smoothed() == 900);
  CHECK(trip.take_samples().summary().samples == 2);
  CHECK(trip.take_samples().empty());
  CHECK(trip.smoothed() == 900);
  trip.check_invariants();
}

TEST_CASE("a round trip takes any timestamps") {
  for (const Nanos sample : {Nanos{0}, latest_time}) {
    RoundTrip trip;
    trip.add(sample);
    CHECK(trip.known());
    CHECK(trip.times(100) > 0);
    trip.check_invariants();
  }
}

}  // namespace rdmascope::test
