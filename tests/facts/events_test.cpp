// What the engine emits, and what its timers do.
#include <doctest/doctest.h>

#include "facts/live_engine.h"
#include "support/fabric/link_frames.h"

namespace rdmascope::test {
namespace {

using namespace std::chrono_literals;

/// PSN `psn` + 1 is lost past the tap, and resent at a NAK.
void lose_one_at(Timeline& t, std::chrono::nanoseconds start, std::uint32_t psn) {
  t.at(start).a().write_only(psn).write_only(psn + 1).write_only(psn + 2);
  t.at(start + 5us).b().nak(psn + 1);
  t.at(start + 9us).a().write_only(psn + 1).write_only(psn + 2);
  t.at(start + 14us).b().ack(psn + 2);
}

void exchange_at(Timeline& t, std::chrono::nanoseconds start, std::uint32_t psn) {
  t.at(start).a().write_only(psn);
  t.at(start + 5us).b().ack(psn, psn + 1);
}

TEST_CASE_FIXTURE(LiveEngine, "a stream opens and pairs, and its ordinary packets emit nothing") {
  exchange_at(t, 3us, 0);
  play();
  CHECK(only<StreamOpened>().at.time == time_of(3us));
  CHECK(only<StreamOpened>().stream.dst_qp == 0x22);
  CHECK(only<StreamPaired>().src_qp == 0x11);
  CHECK(all<ClassUsed>().size() == 2);

  events.clear();
  for (std::uint32_t psn = 1; psn < 100; ++psn) exchange_at(t, psn * 1ms, psn);
  play();
  CHECK(events.empty());
  play_until(1s);
  CHECK(only<StreamProgress>().counts.messages == 100);
  CHECK(only<StreamProgress>().counts.span.last.time == time_of(99ms + 5us));
}

TEST_CASE_FIXTURE(LiveEngine, "an idle stream closes, and wakes with its id and its pairing") {
  exchange_at(t, 0s, 0);
  play_until(60s);
  CHECK(all<StreamClosed>().empty());
  play_until(61s);
  CHECK(only<StreamClosed>().why == StreamClosed::Why::idle);
  CHECK(only<StreamClosed>().at.time == time_of(5us));

  exchange_at(t, 2h, 1);
  play();
  const Facts facts = engine.finish();
  CHECK(all<StreamOpened>().size() == 1);
  CHECK(all<StreamPaired>().size() == 1);
  REQUIRE(facts.streams.size() == 1);
  CHECK(facts.streams[0].packets == 4);
  CHECK(facts.streams[0].ack_latency.samples == 2);
  CHECK(facts.transport.losses.empty());
}

TEST_CASE_FIXTURE(LiveEngine, "a disconnected stream is freed, and then its connection") {
  Buffer request = from_hex("00000005");
  request.resize(32);
  put(request, 0x11 << 8, 4);
  t.a().cm(0x10, request);
  t.b().cm(0x13, from_hex("00000006 00000005 00000000 00002200"));
  exchange_at(t, 1ms, 0);
  t.at(2ms).a().cm(0x15, from_hex("00000005 00000006"));
  play_until(10s);
  CHECK(only<StreamPaired>().how == Pairing::cm);
  CHECK(only<StreamClosed>().why == StreamClosed::Why::ended);
  play_until(70s);
  CHECK(only<Connection>().disconnected.time == time_of(2ms));
  CHECK(only<Connection>().client_stream == 0);

  exchange_at(t, 80s, 1);
  play();
  CHECK(all<StreamOpened>().size() == 2);
}

TEST_CASE_FIXTURE(LiveEngine, "time alone concludes retries that were never answered") {
  exchange_at(t, 0s, 0);
  for (const auto time : {1s, 2s, 3s}) t.at(time).a().write_only(1);
  play_until(30min);
  CHECK(all<LossEpisode>().empty());
  play_until(2h);
  const LossEpisode episode = only<LossEpisode>();
  CHECK(episode.span.first.time == time_of(1s));
  CHECK(episode.span.last.time == time_of(3s));
  REQUIRE(episode.stall.has_value());
  CHECK_FALSE(episode.stall->recovered);
}

TEST_CASE_FIXTURE(LiveEngine, "time alone ends a pause, at the moment that it ran out") {
  t.trace.push_back({time_of(0s), build_pfc_frame(host_mac(9), 3, 1000)});
  play();
  CHECK(events.empty());
  play_until(1s);
  // 1,000 quanta of 512 bits, at the 100 Gb/s that are assumed.
  CHECK(only<PauseEpisode>().span.last.time == time_of(5120ns));
  CHECK(only<PauseEpisode>().priority == 3);
}

TEST_CASE_FIXTURE(LiveEngine, "a fatal NAK, a missed packet and a mark each have their event") {
  t.a().envelope.ecn = 3;
  exchange_at(t, 0us, 0);
  exchange_at(t, 10us, 2);
  t.at(20us).a().write_only(3);
  t.at(25us).b().nak(3, 0x62);
  play();
  CHECK(only<FatalNak>().moment.time == time_of(25us));
  engine.finish();
  CHECK(only<GapsResolved>().fates.capture_missed.span.first.time == time_of(10us));
  CHECK(only<CongestedFlow>().since.time == time_of(0us));
  CHECK(only<StreamClosed>().why == StreamClosed::Why::end_of_input);
}

TEST_CASE("timers do the same in one long silence as when other packets show each second") {
  const auto closings = [](std::chrono::seconds step) {
    LiveEngine live;
    exchange_at(live.t, 0s, 100);
    // The first stream is left waiting, so its timer outlasts that of the second.
    live.t.at(1s).a().write_only(101);
    live.t.at(2s).a().write_only(100);
    live.t.b().peer_qp = 0x33;
    live.t.at(10s).b().ack(5'000'000);
    live.t.a().peer_qp = 0x44;
    exchange_at(live.t, 20s, 9'000'000);
    for (auto time = step; time <= 3h; time += step) {
      if (time > 20s) live.play_until(time);
    }
    std::vector<StreamId> streams;
    for (const StreamClosed& closed : live.all<StreamClosed>()) streams.push_back(closed.stream);
    return streams;
  };
  CHECK(closings(1s).size() >= 2);
  CHECK(closings(3h) == closings(1s));
}

TEST_CASE_FIXTURE(LiveEngine, "frame numbers pass 32 bits") {
  const FrameNumber before = frames = (FrameNumber{1} << 32) - 3;
  lose_one_at(t, 0s, 0);
  play();
  const Facts facts = engine.finish();
  CHECK(only<LossEpisode>().span.first.frame == before + 2);
  CHECK(only<LossEpisode>().span.last.frame == before + 7);
  CHECK(facts.streams[0].span.last.frame == before + 7);
}

TEST_CASE("losses an hour apart are two episodes, and a storm between them explains neither") {
  for (const bool between : {true, false}) {
    CAPTURE(between);
    LiveEngine live;
    lose_one_at(live.t, 0s, 0);
    const Nanos storm = LiveEngine::time_of(between ? 30min : 1h - 500ms);
    for (Nanos time = 0; time < 500 * millisecond; time += 250 * microsecond)
      live.t.trace.push_back({storm + time, build_pfc_frame(host_mac(2), 3, 0xffff)});
    lose_one_at(live.t, 1h, 3);
    live.play();
    const CaptureReport report = report_of(live.engine.finish());
    CHECK(live.all<LossEpisode>().size() == 2);
    CHECK(rules_fired(report).contains("pfc-storm"));
    const Finding& loss = finding_of(report, "packet-loss");
    CHECK(loss.episodes.spans().size() == 2);
    CHECK(loss.caused_by.empty() == between);
  }
}

}  // namespace
}  // namespace rdmascope::test
