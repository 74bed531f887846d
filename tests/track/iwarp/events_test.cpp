#include <doctest/doctest.h>

#include "facts/engine.h"
#include "support/iwarp_builder.h"
#include "wire/decode.h"

namespace rdmascope::test {
namespace {

/// An engine, with all that it has told.
struct IwarpListener final : MessageSink, EventSink {
  struct Heard {
    Verb verb;
    std::uint32_t length;
    std::uint32_t rkey = 0;
    std::uint64_t address = 0;
    Buffer bytes;
    std::optional<std::uint32_t> immediate;
    std::optional<std::uint32_t> invalidated_key;
    bool has_gap = false;
    bool follows_gap = false;
    bool cut = false;
    bool operator==(const Heard&) const = default;
  };

  IwarpListener() {
    engine.subscribe(*this);
    engine.subscribe_to_messages(*this);
  }
  MessageInterest on_stream(const StreamIdentity&) override { return {true, 1024}; }
  MessageInterest on_message(const MessageEvent& m) override {
    messages.push_back({m.verb, m.length, m.rkey, m.virtual_address,
                        Buffer(m.leading_bytes.begin(), m.leading_bytes.end()), m.immediate,
                        m.invalidated_key, m.has_gap, m.follows_gap, m.cut});
    return {messages.size() < most_messages, 1024};
  }
  void on_event(const Event& event) override {
    if (const auto* closed = std::get_if<StreamClosed>(&event)) closes.push_back(closed->why);
    if (const auto* progress = std::get_if<StreamProgress>(&event))
      counted_messages += progress->counts.messages;
  }
  void feed(Trace& trace) {
    for (const Record& record : trace) engine.feed(decode(record.frame(++frames)));
    if (!trace.empty()) now = trace.back().time;
    trace.clear();
  }
  void finish(Trace& trace) {
    feed(trace);
    engine.finish();
  }

  Engine engine;
  FrameNumber frames = 0;
  Nanos now = 0;
  std::size_t most_messages = SIZE_MAX;
  std::vector<Heard> messages;
  std::vector<StreamClosed::Why> closes;
  std::uint64_t counted_messages = 0;
};

TEST_CASE("the same conversation gives the same messages over RC and iWARP") {
  Trace roce;
  const auto add = [&](bool answer, Segment segment) {
    segment.dest_qp = answer ? 0x11 : 0x12;
    roce.push_back({second + static_cast<Nanos>(roce.size()) * microsecond,
                    build_frame(answer ? Envelope{}.reversed() : Envelope{}, segment)});
  };
  add(false, {.opcode = op::send_only, .psn = 0, .payload = letters(100), .ack_request = true});
  add(true, {.opcode = op::ack, .psn = 0, .msn = 1});
  add(false, {.opcode = op::write_first,
              .psn = 1,
              .payload = letters(2048),
              .address = 0x4000,
              .rkey = 0x1234,
              .dma_length = 2548});
  add(false, {.opcode = op::write_last, .psn = 2, .payload = letters(500), .ack_request = true});
  add(true, {.opcode = op::ack, .psn = 2, .msn = 2});
  add(false, {.opcode = op::read_request,
              .psn = 3,
              .address = 0x9000,
              .rkey = 0x5678,
              .dma_length = 2100});
  add(true, {.opcode = op::read_first, .psn = 3, .payload = letters(2048), .msn = 3});
  add(true, {.opcode = op::read_last, .psn = 4, .payload = letters(52), .msn = 3});
  add(false, {.opcode = op::send_only_immediate, .psn = 5, .ack_request = true});
  add(true, {.opcode = op::ack, .psn = 5, .msn = 4});
  const std::vector<IwarpListener::Heard> expected{
      {Verb::send, 100, 0, 0, letters(100)},
      {Verb::write, 2548, 0x1234, 0x4000, letters(1024)},
      {Verb::read, 2100, 0x5678, 0x9000, letters(1024)},
      {.verb = Verb::send, .length = 0, .immediate = 0xabcd}};
  IwarpListener rc;
  rc.finish(roce);
  CHECK(rc.messages == expected);

  for (const std::uint8_t markers : {std::uint8_t{0}, std::uint8_t{mpa_flag::markers}}) {
    for (const std::size_t segment_size : {7, 300, 9000}) {
      IwarpTalk talk;
      talk.handshake(mpa_flag::crc | markers);
      const auto send = [&](int from, const Buffer& ddp) {
        const Buffer bytes = talk.writers[from].frame(ddp);
        for (std::size_t at = 0; at < bytes.size(); at += segment_size) {
          talk.send_bytes(from, Buffer(bytes.begin() + at,
                                       bytes.begin() + std::min(bytes.size(), at + segment_size)));
        }
      };
      send(0, ddp_send(1, 100));
      send(0, ddp_write(0x4000, 2048, false));
      send(0, ddp_write(0x4000 + 2048, 500));
      send(0, ddp_read_request(1, 0x100, 2100));
      send(1, ddp_read_response(0x100, 2048, false));
      send(1, ddp_read_response(0x100 + 2048, 52));
      send(0, ddp_untagged(8, 0, 2, from_hex("0000abcd 00000000")));
      IwarpListener iwarp;
      iwarp.finish(talk.trace);
      CAPTURE(segment_size);
      CHECK(iwarp.messages == expected);
    }
  }
}

TEST_CASE("iWARP messages say what the capture lacks, and end with the sink's interest") {
  IwarpTalk talk;
  talk.handshake();
  talk.send(0, ddp_send(1, 400));
  talk.trace.back().cut_to(14 + 20 + 20 + 20 + 50);
  talk.prepare_fpdu(0, ddp_untagged(3, 0, 2, letters(200), 0, false));
  talk.send(0, ddp_untagged(3, 0, 2, letters(100), 200));
  talk.ack(1);
  talk.send(0, ddp_send(3, 8));
  talk.send(0, ddp_send(4, 8));
  IwarpListener iwarp;
  iwarp.most_messages = 3;
  iwarp.finish(talk.trace);
  CHECK(iwarp.messages ==
        std::vector<IwarpListener::Heard>{
            {.verb = Verb::send, .length = 400, .bytes = letters(50), .cut = true},
            {.verb = Verb::send, .length = 300, .has_gap = true, .follows_gap = true},
            {.verb = Verb::send, .length = 8, .bytes = letters(8)}});
}

TEST_CASE("an open iWARP connection has facts, which a window starts again") {
  IwarpTalk talk;
  talk.handshake();
  talk.resend(talk.send(0, ddp_send(1)));
  talk.send(0, ddp_send(2));
  IwarpListener iwarp;
  iwarp.feed(talk.trace);
  for (int time = 0; time < 2; ++time) {
    const Facts facts = iwarp.engine.facts_so_far();
    const IwarpSide& side = facts.iwarp.connections.at(0).sides[0];
    CHECK(side.fpdus == 2);
    CHECK(side.tcp.resends.count == 1);
    CHECK(facts.streams[side.stream].messages == 2);
  }
  iwarp.engine.start_window();
  CHECK(iwarp.engine.facts_so_far().iwarp.connections.empty());

  talk.send(0, ddp_send(3));
  iwarp.feed(talk.trace);
  const Facts facts = iwarp.engine.finish();
  const IwarpSide& side = facts.iwarp.connections.at(0).sides[0];
  CHECK(side.fpdus == 1);
  CHECK(side.tcp.resends.count == 0);
  CHECK(facts.streams[side.stream].messages == 1);
}

TEST_CASE("the clock reports an iWARP stream, and closes it when it is idle or reset") {
  using Why = StreamClosed::Why;
  IwarpTalk talk;
  talk.handshake();
  talk.send(0, ddp_send(1));
  IwarpListener iwarp;
  iwarp.feed(talk.trace);
  iwarp.engine.advance_to(iwarp.now + second);
  CHECK(iwarp.counted_messages == 1);
  CHECK(iwarp.closes.empty());
  iwarp.engine.advance_to(iwarp.now + 62 * second);
  CHECK(iwarp.closes == std::vector{Why::idle});

  talk.wait(70 * second);
  talk.send(0, ddp_send(2));
  talk.control(1, 0x14);
  iwarp.feed(talk.trace);
  iwarp.engine.advance_to(iwarp.now + 62 * second);
  CHECK(iwarp.closes == std::vector{Why::idle, Why::ended});
  const Facts facts = iwarp.engine.finish();
  REQUIRE(facts.streams.size() == 1);
  CHECK(facts.streams[0].messages == 2);
  CHECK(facts.iwarp.connections.size() == 1);
}

}  // namespace
}  // namespace rdmascope::test
