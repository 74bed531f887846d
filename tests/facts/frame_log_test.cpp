#include "model/frame_log.h"

#include <doctest/doctest.h>

#include <map>
#include <random>

#include "track/tracker_output.h"

namespace rdmascope::test {

TEST_CASE("a frame's note reads back as written, whether or not it fits the packed form") {
  std::mt19937 random{24};
  const auto one_of = [&](std::initializer_list<std::int64_t> values) {
    return values.begin()[random() % values.size()];
  };
  const auto some_latency = [&] {
    return one_of({-1, 0, (1 << 28) - 2, (1 << 28) - 1, latest_time});
  };
  const auto change = [&](FrameNote& note) {
    const auto word = static_cast<std::uint32_t>(one_of({0, 1, 77'000, UINT32_MAX}));
    switch (random() % 10) {
      case 0:
        note.stream = one_of({no_stream, 0, (1 << 19) - 2, 1 << 19});
        break;
      case 1:
        note.marks ^= 1U << random() % 9;
        break;
      case 2:
        note.priority = one_of({FrameNote::no_priority, 0, 7});
        break;
      case 3:
        note.end_message(static_cast<Verb>(random() % verb_count), word);
        break;
      case 4:
        note.original_or_in_flight = word;
        break;
      case 5:
        note.ack_link = word;
        break;
      case 6:
        note.related = word;
        break;
      case 7:
        note.cnp_link = word;
        break;
      case 8:
        note.relative_psn = word;
        break;
      default:
        note.latency = some_latency();
    }
  };
  FrameLog log;
  std::map<FrameNumber, FrameNote> expected;
  for (int step = 0; step < 6000; ++step) {
    const FrameNumber frame = 1 + step / 4 - random() % (1 + step / 4) * (random() % 2);
    REQUIRE(log[frame] == expected[frame]);
    if (step % 5 == 0) {
      log.link_ack(frame, expected[frame].ack_link = random());
      continue;
    }
    if (step % 7 == 0) {
      log.set_latency(frame, expected[frame].latency = some_latency());
      continue;
    }
    change(expected[frame]);
    log.edit(frame, [&](FrameNote& note) { note = expected[frame]; });
  }
  for (const auto& [frame, note] : expected) REQUIRE(log[frame] == note);
  CHECK(log[4'000'000] == FrameNote{});
}

}  // namespace rdmascope::test
