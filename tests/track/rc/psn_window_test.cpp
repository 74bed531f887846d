#include <doctest/doctest.h>

#include "track/rc/bare_packets.h"
#include "track/rc/request_window.h"

namespace rdmascope::test {
namespace {

/// Sequences 0 and 1 have passed, in frames 11 and 12, just before the PSN wraps.
struct TwoRequests {
  TwoRequests() {
    window.add(bare_packet(11), 1, true);
    window.add(bare_packet(12), 1, true);
  }
  ~TwoRequests() { window.check_invariants(); }

  /// Sequence 3 passes in frame 14, and 2 does not.
  void skip_one() {
    window.miss_up_to(3, bare_packet(14).moment(), 14);
    window.add(bare_packet(14), 1, true);
    window.check_invariants();
  }

  Arena arena;
  HistoryBudget budget{arena};
  RequestWindow window{budget, Psn{0xfffffe}};
};

TEST_CASE_FIXTURE(TwoRequests, "a window counts on where the PSN wraps") {
  CHECK(window.next_psn().value() == 0);
  CHECK(window.sequence_of(Psn{0xffffff}) == 1);
  CHECK(window.sequence_of(Psn{5}) == 7);
  CHECK(window.sequence_of(Psn{0xfffffd}) == -1);
}

TEST_CASE_FIXTURE(TwoRequests, "an ACK takes its requests out of flight") {
  CHECK(window.bytes_in_flight() == 200);
  CHECK_FALSE(window.advance_acked(1));
  CHECK(window.bytes_in_flight() == 100);
  CHECK(window.has_outstanding());
  CHECK_FALSE(window.advance_acked(2));
  CHECK_FALSE(window.has_outstanding());
  CHECK(window.most_outstanding() == 2);
}

TEST_CASE_FIXTURE(TwoRequests, "a PSN seen again is a copy or a resend by its IP ID") {
  Packet copy = bare_packet(13);
  copy.ip_id = 12;
  CHECK(window.revisit(1, copy, {}, nullptr).kind == OldPacket::copy);
  const OldPacket again = window.revisit(1, bare_packet(14), {.wanted = true}, nullptr);
  CHECK(again.resends() == 1);
  CHECK(again.before.frame == 12);
}

TEST_CASE_FIXTURE(TwoRequests, "a gap's fate follows from what comes next") {
  skip_one();
  SUBCASE("nothing") { CHECK(window.unsettled().undetermined.count == 1); }
  SUBCASE("an ACK") {
    CHECK(window.advance_acked(4));
    CHECK(window.unsettled().capture_missed.count == 1);
  }
  SUBCASE("the original") {
    Packet late = bare_packet(15);
    late.ip_id = 13;
    CHECK(window.revisit(2, late, {}, nullptr).kind == OldPacket::late);
    CHECK(window.unsettled().late_originals.count == 1);
  }
  SUBCASE("the resend that a NAK asked for") {
    const OldPacket old = window.revisit(2, bare_packet(15), {.wanted = true}, nullptr);
    CHECK(old.kind == OldPacket::resend);
    CHECK(old.first_sighting);
    CHECK_FALSE(static_cast<bool>(window.unsettled()));
  }
}

TEST_CASE_FIXTURE(TwoRequests, "a window keeps what is outstanding, and gives its memory back") {
  const std::size_t before = budget.bytes_left;
  for (FrameNumber frame = 13; frame < 1000; ++frame) window.add(bare_packet(frame), 1, true);
  REQUIRE(window.find(0) != nullptr);
  CHECK(window.moment_of(*window.find(0)).frame == 11);
  CHECK(budget.bytes_left < before);
  window.forget();
  CHECK(budget.bytes_left == before);
  CHECK(window.find(0) == nullptr);
  CHECK(window.next() == 989);
}

}  // namespace
}  // namespace rdmascope::test
