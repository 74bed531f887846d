#include <doctest/doctest.h>

#include "fuzz/harness/targets.h"
#include "report/sections/sections.h"
#include "run/pipeline.h"
#include "support/paths.h"
#include "support/trace.h"

namespace rdmascope::test {

TEST_CASE("recordings give the same report in batches as packet by packet") {
  // A hook on each packet keeps the engine off its path for batches.
  const RunHooks each_packet{.packet = [](const Frame&, const Packet&, const Observation&) {}};
  std::size_t compared = 0;
  for (const char* folder : {"lab/captures", "subnet/captures"}) {
    for (const std::string path : fuzz::captures_under(testdata(folder))) {
      CAPTURE(path);
      CHECK(json_of(analyze_file(path)) ==
            json_of(make_report(path, gather_facts(*open_capture(path), {}, each_packet), {})));
      ++compared;
    }
  }
  CHECK(compared > 20);
}

}  // namespace rdmascope::test
