// Facts in mid-run, and of one window after another.
#include <doctest/doctest.h>

#include <algorithm>

#include "facts/live_engine.h"
#include "support/connection_simulator.h"

namespace rdmascope::test {
namespace {

using namespace std::chrono_literals;

ConnectionLog lossy_connections(std::uint32_t seed) {
  return simulate_connections({.seed = seed,
                               .messages = 10,
                               .loss_before_tap = 0.02,
                               .loss_after_tap = 0.02,
                               .response_loss = 0.02});
}

std::string said_of(Facts facts) { return json_of(report_of(std::move(facts))); }

TEST_CASE("the facts so far are those of a capture that ends there, and change nothing") {
  int compared = 0;
  for (std::uint32_t seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    const Trace trace = lossy_connections(seed).trace;
    const auto prefix = std::span{trace}.first(trace.size() * (seed + 6) / 19);
    LiveEngine asked, stopped, undisturbed;
    asked.feed(prefix);
    stopped.feed(prefix);
    const Facts so_far = asked.engine.facts_so_far();
    const Facts ended = stopped.engine.finish();
    for (const TotalsKey& key : totals_keys)
      CHECK(so_far.totals.*key.member == ended.totals.*key.member);
    // A doubtful pairing is guessed only when no packet can follow.
    if (std::all_of(so_far.streams.begin(), so_far.streams.end(),
                    [](const Stream& stream) { return stream.src_qp.has_value(); })) {
      ++compared;
      CHECK(said_of(so_far) == said_of(ended));
    }
    asked.feed(std::span{trace}.subspan(prefix.size()));
    undisturbed.feed(trace);
    CHECK(said_of(asked.engine.finish()) == said_of(undisturbed.engine.finish()));
  }
  CHECK(compared >= 4);
}

TEST_CASE("windows add up to the whole") {
  for (std::uint32_t seed = 1; seed <= 8; ++seed) {
    CAPTURE(seed);
    const ConnectionLog log = lossy_connections(seed);
    LiveEngine live;
    StreamCounts sum;
    std::uint64_t frames = 0;
    std::uint64_t naks = 0;
    for (std::span rest{log.trace}; !rest.empty(); live.engine.start_window()) {
      const auto part = rest.first(std::min<std::size_t>(rest.size(), 37));
      rest = rest.subspan(part.size());
      live.feed(part);
      Facts facts = live.engine.facts_so_far();
      frames += facts.totals.frames;
      naks += facts.totals.sequence_naks;
      for (const Stream& stream : facts.streams) sum.add(stream);
      CHECK_NOTHROW(said_of(std::move(facts)));
    }
    CHECK(frames == log.trace.size());
    CHECK(naks == log.sequence_naks);
    StreamCounts whole;
    const Facts facts = facts_of(log.trace);
    for (const Stream& stream : facts.streams) whole.add(stream);
    CHECK(sum.packets == whole.packets);
    CHECK(sum.messages == whole.messages);
    CHECK(sum.payload_bytes == log.payload_bytes);
    CHECK(sum.retransmitted_packets == whole.retransmitted_packets);
  }
}

TEST_CASE_FIXTURE(LiveEngine, "a window lists no stream that was silent in it") {
  t.at(0us).a().write_only(0);
  t.at(5us).b().ack(0);
  play();
  engine.start_window();
  play_until(100s);
  CHECK(engine.facts_so_far().streams.empty());

  t.at(101s).a().write_only(1);
  play();
  const Facts facts = engine.finish();
  CHECK(facts.streams[0].packets == 1);
  CHECK(facts.streams[0].src_qp == 0x11U);
}

}  // namespace
}  // namespace rdmascope::test
