#include "base/text.h"

#include <doctest/doctest.h>

namespace rdmascope {

TEST_CASE("numbers read as people write them") {
  CHECK(counted(4210, "packet") == "4,210 packets");
  CHECK(counted(1, "retry", "retries") == "1 retry");
  CHECK(human_duration(67'108'864) == "67.1 ms");
  CHECK(human_duration(999'700) == "1 ms");
  CHECK(human_rate(97.24e9) == "97.2 Gb/s");
  CHECK(percent(999, 1000) == ">99%");
  CHECK(percent(42, 10'000) == "0.42%");
  CHECK(utc_time(86'400 * second + 1500) == "1970-01-02T00:00:00.000001Z");
}

TEST_CASE("untrusted text cannot steer a terminal") {
  CHECK(printable("nöde \x1b[2J\n") == "nöde \\x1b[2J\\x0a");
  CHECK(printable("\xc2\x9b \xff \xc0\xaf \xe2\x82") == "\\xc2\\x9b \\xff \\xc0\\xaf \\xe2\\x82");
}

}  // namespace rdmascope
