#include "track/rc/read_tracker.h"

#include <doctest/doctest.h>

#include "track/rc/bare_packets.h"

namespace rdmascope::test {
namespace {

/// A READ of sequences 0 to 3, of which two responses have passed.
struct HalfAnsweredRead {
  HalfAnsweredRead() {
    REQUIRE(messages.has_room(true));
    messages.add(0, 4, bare_packet(1, op::read_request, 0), opcode_info(op::read_request));
    reads.add(0, bare_packet(2, op::read_first, 1024));
    reads.add(1, bare_packet(3, op::read_middle, 1024));
  }
  ~HalfAnsweredRead() { reads.check_invariants(); }

  Arena arena;
  HistoryBudget budget{arena};
  MessageAssembler messages{budget};
  ReadTracker reads{budget};
};

TEST_CASE_FIXTURE(HalfAnsweredRead, "a READ repeated from a gap lost its response before the tap") {
  const Packet last = bare_packet(5, op::read_last, 1024);
  CHECK_FALSE(reads.expect_up_to(2, messages, last));
  CHECK(reads.expect_up_to(3, messages, last));
  reads.add(3, last);
  const ReadTracker::Loss loss = reads.loss_behind(2, false, true, {});
  CHECK(loss.cause == LossCause::response_lost_before_tap);
  CHECK(loss.since.frame == 5);
}

TEST_CASE_FIXTURE(HalfAnsweredRead, "a READ repeated from a response that passed lost it later") {
  const ReadTracker::Loss loss = reads.loss_behind(1, false, true, {});
  CHECK(loss.cause == LossCause::response_lost_after_tap);
  CHECK(loss.since.frame == 3);
  CHECK(loss.size == 1024U);

  reads.on_repeated_read(1, 4, 6);
  CHECK(reads.was_asked_again(1));
  CHECK_FALSE(reads.was_asked_again(0));
  CHECK(reads.revisit(1, bare_packet(7, op::read_first, 1024), false, nullptr).resends() == 1);
}

TEST_CASE_FIXTURE(HalfAnsweredRead, "a whole READ repeated after silence blames no response") {
  CHECK_FALSE(reads.loss_behind(0, true, false, {}).cause.has_value());
}

TEST_CASE_FIXTURE(HalfAnsweredRead, "the tail of a resumed READ was sent before") {
  reads.on_repeated_read(2, 4, 6);
  CHECK(reads.resumes_read(2, false));
  CHECK(reads.resumes_read(3, true));
  CHECK_FALSE(reads.resumes_read(4, true));
}

}  // namespace
}  // namespace rdmascope::test
