#include "run/pipeline.h"

#include <doctest/doctest.h>

#include "fuzz/harness/targets.h"
#include "support/connection_simulator.h"
#include "support/paths.h"
#include "support/trace.h"

namespace rdmascope::test {
namespace {

/// With no batches, no look-ahead and no thread.
Facts feed_by_hand(const std::string& path, Engine& engine) {
  const auto source = open_capture(path);
  for (FrameBatch batch; source->next(batch);) {
    engine.set_interfaces(source->info().interfaces);
    for (const Frame& frame : batch.frames) engine.feed(decode(frame));
  }
  return engine.finish(source->info());
}

void check_pipeline_against_hand(const std::string& path) {
  CAPTURE(path);
  Engine by_hand{RunOptions{}.engine_options(/*keep_notes=*/true)};
  Facts facts = feed_by_hand(path, by_hand);
  const std::uint64_t frames = facts.totals.frames;
  const std::string expected = json_of(report_of(std::move(facts)));

  for (const unsigned threads : {1, 3}) {
    CAPTURE(threads);
    const RunOptions options{.threads = threads};
    CHECK(json_of(report_of(gather_facts(*open_capture(path), options))) == expected);

    Engine noting{options.engine_options(/*keep_notes=*/true)};
    run_engine(*open_capture(path), noting, options);
    FrameNumber frame = 1;
    while (frame <= frames && noting.notes()[frame] == by_hand.notes()[frame]) ++frame;
    CHECK_MESSAGE(frame > frames, "the notes differ at frame ", frame);
  }
}

}  // namespace

TEST_CASE("the pipeline gives the report and the notes that feeding each packet by hand gives") {
  SUBCASE("recordings") {
    for (const char* folder : {"lab/captures", "subnet/failover"}) {
      const fuzz::Captures captures = fuzz::captures_under(testdata(folder));
      REQUIRE(captures.size() > 3);
      for (std::size_t i = 0; i < captures.size(); i += 3) check_pipeline_against_hand(captures[i]);
    }
  }
  SUBCASE("many lossy QPs, over several batches") {
    const ScratchFolder folder;
    write_pcap(folder / "lossy.pcap", simulate_connections({.connections = 40,
                                                            .messages = 30,
                                                            .loss_before_tap = 0.005,
                                                            .loss_after_tap = 0.005,
                                                            .response_loss = 0.005})
                                          .trace);
    check_pipeline_against_hand(folder / "lossy.pcap");
  }
}

}  // namespace rdmascope::test
