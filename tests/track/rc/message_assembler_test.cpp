#include "track/rc/message_assembler.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <tuple>
#include <vector>

#include "track/rc/bare_packets.h"

namespace rdmascope::test {
namespace {

/// Sequence and opcode.
using Arrivals = std::vector<std::pair<Sequence, std::uint8_t>>;
/// First sequence, length, and whether a packet of it is missing.
using Assembled = std::vector<std::tuple<Sequence, std::uint32_t, bool>>;

/// Each packet has 100 bytes, and all before `acknowledged` are then acknowledged.
Assembled assembled(const Arrivals& arrivals, Sequence acknowledged) {
  Arena arena;
  HistoryBudget budget{arena};
  MessageAssembler assembler{budget};
  FrameNumber frame = 0;
  for (const auto& [sequence, opcode] : arrivals) {
    REQUIRE(assembler.has_room(true));
    assembler.add(sequence, 1, bare_packet(++frame, opcode), opcode_info(opcode));
    assembler.check_invariants();
  }
  Assembled messages;
  while (assembler.oldest_ends_by(acknowledged)) {
    const PendingMessage message = assembler.take_oldest();
    messages.emplace_back(message.first, message.length, message.has_gap || !message.whole());
    assembler.check_invariants();
  }
  return messages;
}

TEST_CASE("any order of arrival gives the same messages") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    Arrivals arrivals;
    Assembled posted;
    while (posted.size() < 8) {
      const std::uint32_t packets = 1 + random() % 5;
      const int verb = random() % 2 == 0 ? 0 : op::write_first;
      posted.emplace_back(arrivals.size(), 100 * packets, false);
      for (std::uint32_t i = 0; i < packets; ++i) {
        const int place = packets == 1       ? op::send_only
                          : i == 0           ? op::send_first
                          : i + 1 == packets ? op::send_last
                                             : op::send_middle;
        arrivals.emplace_back(arrivals.size(), verb + place);
      }
    }
    std::shuffle(arrivals.begin(), arrivals.end(), random);
    CHECK(assembled(arrivals, std::ssize(arrivals)) == posted);
  }
}

TEST_CASE("a message is held until all of it is acknowledged") {
  const Arrivals arrivals{{0, op::send_only}, {1, op::send_first}, {2, op::send_last}};
  CHECK(assembled(arrivals, 2) == Assembled{{0, 100, false}});
}

TEST_CASE("an acknowledged gap joins the pieces around it") {
  CHECK(assembled({{0, op::send_first}, {2, op::send_last}}, 3) == Assembled{{0, 200, true}});
}

TEST_CASE("a READ takes a PSN for each response") {
  CHECK(read_span(0, 1024) == 1);
  CHECK(read_span(1024, 1024) == 1);
  CHECK(read_span(1025, 1024) == 2);
  CHECK(read_span(8192, 0) == 2);
}

}  // namespace
}  // namespace rdmascope::test
