#include "track/rc/recovery.h"

#include <doctest/doctest.h>

#include <vector>

#include "track/rc/bare_packets.h"

namespace rdmascope::test {
namespace {

/// Sequences 5 to 7 are outstanding, and 5 passed at 10 µs.
struct BlockedStream : EventSink {
  void on_event(const Event& event) override { episodes.push_back(std::get<LossEpisode>(event)); }
  StreamPosition at(FrameNumber microseconds) {
    recovery.check_invariants();
    return {3, hosts.forward, *this, bare_packet(microseconds).moment(), 5, 8};
  }
  void time_out(FrameNumber microseconds) {
    recovery.on_rewind({blocked, 100 * millisecond, true}, at(microseconds));
    recovery.on_resends(3, false, at(microseconds));
  }

  Arena arena;
  HistoryBudget budget{arena};
  HostPairState hosts{{}, budget};
  BlockedPacket blocked{5, Psn{105}, bare_packet(10).moment(), 100, LossCause::lost_after_tap};
  Recovery recovery;
  std::vector<LossEpisode> episodes;
};

TEST_CASE_FIXTURE(BlockedStream, "a NAK's episode is told once the stream is past its replay") {
  recovery.on_sequence_nak(blocked, at(15));
  CHECK(recovery.wanted() == 5);
  recovery.on_rewind({blocked}, at(19));
  CHECK_FALSE(recovery.wanted().has_value());
  recovery.on_resends(3, false, at(21));
  recovery.on_acknowledgement(8, true, at(25));
  CHECK_FALSE(recovery.blocked_at().has_value());
  CHECK(episodes.empty());

  recovery.on_acknowledgement(9, true, at(40));
  REQUIRE(episodes.size() == 1);
  REQUIRE(episodes[0].causes.size() == 1);
  const auto& [cause, tally] = episodes[0].causes[0];
  CHECK(cause == LossCause::lost_after_tap);
  CHECK(tally.resent_packets == 3);
  CHECK(tally.time_lost == 9 * microsecond);
  CHECK(episodes[0].span.last.frame == 25);
  CHECK_FALSE(recovery.active());
}

TEST_CASE_FIXTURE(BlockedStream, "retries that nothing answers are a stall, open until closed") {
  time_out(100'010);
  time_out(200'010);
  recovery.describe_open(at(200'010), false);
  CHECK(recovery.active());
  recovery.close(at(200'010), false);
  CHECK_FALSE(recovery.active());
  REQUIRE(episodes.size() == 2);
  for (const LossEpisode& episode : episodes) {
    REQUIRE(episode.stall.has_value());
    CHECK(episode.stall->retries.count == 2);
    CHECK(episode.stall->interval == 100 * millisecond);
    CHECK(episode.stall->psn == 105);
    CHECK_FALSE(episode.stall->recovered);
  }
}

TEST_CASE_FIXTURE(BlockedStream, "the wait that an RNR NAK asks for is no timeout") {
  const auto is_timeout = [&] {
    return recovery.is_timeout(5, second, second, 3 * second, {}, hosts.forward);
  };
  CHECK(is_timeout());
  recovery.on_rnr_nak(blocked, 655 * millisecond, at(15));
  CHECK_FALSE(is_timeout());
  recovery.close(at(15), false);
  REQUIRE(episodes.size() == 1);
  CHECK(episodes[0].causes[0].first == LossCause::receiver_not_ready);
}

}  // namespace
}  // namespace rdmascope::test
