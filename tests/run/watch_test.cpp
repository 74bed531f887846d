// What a watch meets only after days. tests/e2e has the rest.
#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "run/watch/watcher.h"
#include "support/trace.h"

namespace rdmascope::test {
namespace {

/// Yields a trace, a frame at a time, as if `frames_before` had already passed.
class LateSource final : public FrameSource {
 public:
  LateSource(Trace trace, FrameNumber frames_before)
      : trace_{std::move(trace)}, frames_before_{frames_before} {
    info_.interfaces.emplace_back();
  }

  bool next(FrameBatch& batch) override {
    if (given_ == trace_.size()) return false;
    batch.frames = {trace_[given_].frame(frames_before_ + given_ + 1)};
    ++given_;
    return true;
  }
  const CaptureInfo& info() const override { return info_; }
  std::optional<double> progress() const override { return 0.0; }

 private:
  Trace trace_;
  FrameNumber frames_before_;
  std::size_t given_ = 0;
  CaptureInfo info_;
};

struct EventList final : watch::Listener {
  void on_notice(const watch::Notice& notice) override {
    const std::scoped_lock lock{mutex};
    events.push_back(Json::parse(notice.json));
  }
  void on_message(const std::string&) override {}
  void on_status(const watch::Status&) override {}

  std::mutex mutex;
  std::vector<Json> events;
};

TEST_CASE("a watch follows a loss across frame 2^32, saves it, and clears it") {
  Trace trace;
  const auto write = [&](Nanos time, std::uint32_t psn) {
    trace.push_back(
        {1'800'000'000 * second + time,
         build_frame({}, {.psn = psn, .size = 64, .ack_request = true, .dma_length = 64})});
  };
  const auto answer = [&](Nanos time, std::uint32_t psn, std::uint8_t syndrome) {
    const std::uint32_t msn = syndrome == 0x1f ? psn + 1 : psn;
    trace.push_back(
        {1'800'000'000 * second + time,
         build_frame(
             Envelope{}.reversed(),
             {.opcode = op::ack, .dest_qp = 0x11, .psn = psn, .syndrome = syndrome, .msn = msn})});
  };
  FrameNumber nak = 0;
  for (std::uint32_t psn = 0; psn < 60; psn += 2) {
    Nanos time = psn * 250 * millisecond;
    write(time, psn);
    write(time += microsecond, psn + 1);
    if (psn == 10) {
      answer(time += 10 * microsecond, psn, 0x60);
      nak = trace.size();
      write(time += 10 * microsecond, psn);
      write(time += microsecond, psn + 1);
    }
    answer(time + 10 * microsecond, psn + 1, 0x1f);
  }

  constexpr FrameNumber boundary = FrameNumber{1} << 32;
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("rdmascope-watch-" + std::to_string(getpid()));
  EventList list;
  watch::Tallies tallies;
  watch::Watcher watcher{
      {.window = 3 * second, .keep = watch::KeepOptions{folder, 1 << 20, 1 << 24}},
      list,
      tallies,
      nullptr};
  LateSource source{trace, boundary - nak};
  const CaptureReport last = watcher.run(source, "late");

  std::map<std::string, std::vector<Json>> events;
  for (const Json& event : list.events) events[event["event"].get<std::string>()].push_back(event);
  REQUIRE(events["raised"].size() == 1);
  const Json& finding = events["raised"][0]["finding"];
  CHECK(finding["rule"].get<std::string>() == "packet-loss");
  CHECK(finding["first_frame"].get<FrameNumber>() == boundary - 2);
  CHECK(finding["last_frame"].get<FrameNumber>() > boundary);
  CHECK(events["cleared"].size() == 1);
  CHECK(last.totals.frames == trace.size());
  CHECK(last.totals.retransmitted_packets == 2);
  REQUIRE(events["saved"].size() == 1);
  CHECK(alarms(analyze_file(events["saved"][0]["file"].get<std::string>())) ==
        RuleIds{"packet-loss"});
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace rdmascope::test
