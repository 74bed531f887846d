// The messages that consumers get from RC and UC streams.
#include <doctest/doctest.h>

#include "facts/live_engine.h"

namespace rdmascope::test {
namespace {

using namespace std::chrono_literals;

struct MessageListener : LiveEngine, MessageSink {
  MessageListener() { engine.subscribe_to_messages(*this); }
  MessageInterest on_stream(const StreamIdentity&) override { return {true, 4}; }
  MessageInterest on_message(const MessageEvent& message) override {
    messages.push_back(message);
    leading.emplace_back(message.leading_bytes.begin(), message.leading_bytes.end());
    return {messages.size() < enough, 4};
  }

  /// Their `stream` and `leading_bytes` are no longer valid.
  std::vector<MessageEvent> messages;
  std::vector<Buffer> leading;
  std::size_t enough = SIZE_MAX;
};

TEST_CASE_FIXTURE(MessageListener, "a WRITE is one message, however often it is resent") {
  t.at(1us).a().write(0, 3);
  t.at(5us).b().nak(1);
  t.at(9us).a().send({.opcode = op::write_middle, .psn = 1, .size = 1024});
  t.a().send({.opcode = op::write_last, .psn = 2, .size = 1024});
  play();
  CHECK(messages.empty());
  t.at(14us).b().ack(2);
  play();
  engine.finish();
  REQUIRE(messages.size() == 1);
  const MessageEvent& write = messages[0];
  CHECK(write.verb == Verb::write);
  CHECK(write.length == 3072);
  CHECK(write.rkey == 0x77);
  CHECK(write.virtual_address == 0x1000);
  CHECK(write.src_qp == 0x11U);
  CHECK(write.first.time == time_of(1us));
  CHECK(write.last.frame == 3);
  CHECK(write.completed.time == time_of(14us));
  CHECK_FALSE((write.immediate || write.has_gap || write.follows_gap || write.cut));
}

TEST_CASE_FIXTURE(MessageListener, "a SEND on UC comes at once, with its immediate and its start") {
  t.a().send({.opcode = op::uc | op::send_only_immediate, .payload = from_hex("0102030405060708")});
  // The immediate follows the Ethernet, IP, UDP and base transport headers.
  const Buffer immediate = from_hex("cafe0001");
  std::copy(immediate.begin(), immediate.end(), t.trace[0].bytes.begin() + 54);
  play();
  REQUIRE(messages.size() == 1);
  CHECK(messages[0].verb == Verb::send);
  CHECK(messages[0].length == 8);
  CHECK(messages[0].immediate == 0xcafe0001);
  CHECK(messages[0].completed.frame == 0);
  CHECK(leading[0] == from_hex("01020304"));
}

TEST_CASE_FIXTURE(MessageListener, "a READ's data is that of its responses") {
  t.at(0us).a().read(0, 8);
  t.at(5us).b().send({.opcode = op::read_only, .payload = from_hex("0a0b0c0d0e0f1011")});
  play();
  REQUIRE(messages.size() == 1);
  CHECK(messages[0].verb == Verb::read);
  CHECK(messages[0].last.time == time_of(5us));
  CHECK_FALSE(messages[0].has_gap);
  CHECK(leading[0] == from_hex("0a0b0c0d"));
}

TEST_CASE_FIXTURE(MessageListener, "a message says what the capture lacks of it") {
  t.a().write(0, 3).write_only(4).write_only(5);
  t.trace.back().cut_to(72);
  t.trace.erase(t.trace.begin() + 1);
  t.at(9us).b().ack(5);
  play();
  REQUIRE(messages.size() == 3);
  for (std::size_t i = 0; i < 3; ++i) {
    CHECK(messages[i].has_gap == (i == 0));
    CHECK(messages[i].follows_gap == (i == 1));
    CHECK(messages[i].cut == (i == 2));
  }
  CHECK(messages[0].length == 3072);
  CHECK(leading[2].size() == 2);
}

TEST_CASE_FIXTURE(MessageListener, "a sink that has had enough gets no more") {
  enough = 2;
  t.a().write_only(0).write_only(1).write_only(2);
  t.at(9us).b().ack(2);
  play();
  CHECK(messages.size() == 2);
}

}  // namespace
}  // namespace rdmascope::test
