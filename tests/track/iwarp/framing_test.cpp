#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <random>

#include "facts/engine.h"
#include "support/iwarp_builder.h"
#include "track/iwarp/iwarp_tracker.h"
#include "wire/decode.h"

namespace rdmascope::test {
namespace {

using Random = std::mt19937;

Buffer noise(Random& random, std::size_t size) {
  Buffer bytes(size);
  std::generate(bytes.begin(), bytes.end(), std::ref(random));
  return bytes;
}

/// Sends, Writes and Read Requests that keep every rule, with random payload.
struct Workload {
  std::vector<Buffer> segments;
  std::uint64_t messages = 0;
  std::uint64_t payload = 0;

  Workload(Random& random, std::uint64_t count) : messages{count} {
    std::uint32_t sends = 0;
    std::uint32_t reads = 0;
    while (count-- > 0) {
      const unsigned kind = random() % 3;
      if (kind == 0) {
        segments.push_back(ddp_read_request(++reads, 0, 64));
        continue;
      }
      sends += kind == 1 ? 1 : 0;
      std::uint32_t offset = 0;
      for (int parts = 1 + random() % 3; parts > 0; --parts) {
        const Buffer part = noise(random, random() % (random() % 4 == 0 ? 2500 : 200));
        segments.push_back(kind == 1
                               ? ddp_untagged(3, 0, sends, part, offset, parts == 1)
                               : ddp_tagged(0, 7, 0x10000 * count + offset, part, parts == 1));
        offset += part.size();
      }
      payload += offset;
    }
  }
};

/// The DDP header and length of each FPDU found, sorted.
std::vector<Buffer> headers_in(const Trace& trace, Facts& facts) {
  Engine engine{{.keep_notes = true}};
  FrameNumber frames = 0;
  for (const Record& record : trace) engine.feed(decode(record.frame(++frames)));
  facts = engine.finish();
  std::vector<Buffer> headers;
  for (FrameNumber frame = 1; frame <= frames; ++frame) {
    engine.iwarp().log().for_each_fpdu_in(frame, [&](const FpduNote& note) {
      headers.emplace_back(note.fpdu.head.begin(), note.fpdu.head.begin() + 16);
    });
  }
  std::sort(headers.begin(), headers.end());
  return headers;
}

std::vector<Buffer> headers_of(const std::vector<Buffer>& segments) {
  std::vector<Buffer> headers;
  for (const Buffer& segment : segments) {
    Buffer length;
    put(length, segment.size(), 2);
    headers.push_back(length + Buffer(segment.begin(), segment.begin() + 14));
  }
  std::sort(headers.begin(), headers.end());
  return headers;
}

Buffer stream_of(IwarpTalk& talk, const std::vector<Buffer>& segments) {
  Buffer stream;
  for (const Buffer& segment : segments)
    stream = std::move(stream) + talk.writers[0].frame(segment);
  return stream;
}

std::vector<IwarpTalk::Sent> cut_up(IwarpTalk& talk, const Buffer& stream, Random& random,
                                    std::size_t least, std::size_t most) {
  std::vector<IwarpTalk::Sent> cuts;
  for (auto at = stream.begin(); at != stream.end();) {
    const auto end = at + std::min<std::size_t>(least + random() % most, stream.end() - at);
    cuts.push_back(talk.prepare(0, Buffer(at, end)));
    at = end;
  }
  return cuts;
}

std::uint8_t flags_for(bool crc, bool markers) {
  return (crc ? mpa_flag::crc : 0) | (markers ? mpa_flag::markers : 0);
}

TEST_CASE("the builder frames an FPDU as a published example does") {
  MpaWriter writer;
  CHECK(writer.frame(ddp_send(1, 3)) ==
        from_hex("00154143 00000000 00000000 00000001 00000000 61626300 447065aa"));
  MpaWriter marking{.markers = true, .position = 492};
  CHECK(marking.frame(ddp_untagged(3, 0, 2, Buffer(24))) ==
        from_hex("002a4143 00000000 00000000 00000002 00000000 00000014") + Buffer(24) +
            from_hex("84925898"));
}

TEST_CASE("one stream gives the same messages however it is cut, reordered and repeated") {
  CHECK(rc::check([](std::uint32_t seed, bool crc, bool markers) {
    Random random{seed};
    const Workload work{random, 12};
    IwarpTalk talk;
    talk.handshake(flags_for(crc, markers));
    const std::uint32_t start = talk.next[0];
    const Buffer stream = stream_of(talk, work.segments);
    const std::size_t longest = std::array<std::size_t, 4>{24, 200, 1460, 65'000}[random() % 4];
    std::vector<IwarpTalk::Sent> cuts = cut_up(talk, stream, random, 1, longest);
    for (int repeats = 0; repeats < 8; ++repeats) {
      const std::size_t begin = random() % stream.size();
      const std::size_t end = std::min<std::size_t>(stream.size(), begin + 1 + random() % longest);
      cuts.insert(cuts.begin() + random() % cuts.size(),
                  {0, static_cast<std::uint32_t>(start + begin),
                   Buffer(stream.begin() + begin, stream.begin() + end), 0});
    }
    for (std::size_t index = 0; index < cuts.size(); ++index) {
      std::swap(cuts[index], cuts[std::min<std::size_t>(cuts.size() - 1, index + random() % 6)]);
    }
    for (const IwarpTalk::Sent& cut : cuts) talk.record(cut);

    Facts facts;
    RC_ASSERT(headers_in(talk.trace, facts) == headers_of(work.segments));
    RC_ASSERT(facts.streams.size() == 1U);
    RC_ASSERT(facts.streams[0].messages == work.messages);
    RC_ASSERT(facts.streams[0].payload_bytes == work.payload);
    const IwarpSide& side = facts.iwarp.connections.at(0).sides[0];
    RC_ASSERT(side.good_crcs == (crc ? work.segments.size() : 0));
    RC_ASSERT(side.violations.empty());
  }));
}

TEST_CASE("boundaries are found from any byte of a stream with no handshake") {
  CHECK(rc::check([](std::uint32_t seed, bool crc, bool markers) {
    Random random{seed};
    const Workload work{random, 16};
    IwarpTalk talk;
    talk.writers[0] = {crc, markers, random() % 128 * 4};
    Buffer partial = talk.writers[0].frame(ddp_tagged(0, 7, 0, noise(random, 900)));
    partial.erase(partial.begin(), partial.begin() + 20 + random() % 800);
    const Buffer stream = partial + stream_of(talk, work.segments);
    for (const auto& cut : cut_up(talk, stream, random, 1000, 460)) talk.record(cut);

    Facts facts;
    const std::vector<Buffer> found = headers_in(talk.trace, facts);
    const std::vector<Buffer> sent = headers_of(work.segments);
    RC_ASSERT(std::includes(sent.begin(), sent.end(), found.begin(), found.end()));
    // Without a CRC, a lone Write proves nothing; and a marker may hide the first header.
    RC_ASSERT(found.size() + (crc ? 2 : 6) >= sent.size());
    RC_ASSERT(facts.totals.mpa_crc_bad == 0U);
    RC_ASSERT(facts.streams[0].pairing == Pairing::inferred);
    RC_ASSERT(facts.iwarp.connections.at(0).sides[0].violations.empty());
  }));
}

TEST_CASE("a segment that the capture missed costs only the FPDUs whose headers it held") {
  CHECK(rc::check([](std::uint32_t seed, bool crc, bool markers) {
    Random random{seed};
    const Workload work{random, 16};
    IwarpTalk talk;
    talk.handshake(flags_for(crc, markers));
    std::vector<std::uint32_t> starts;
    Buffer stream;
    for (const Buffer& segment : work.segments) {
      starts.push_back(talk.next[0] + stream.size());
      stream = std::move(stream) + talk.writers[0].frame(segment);
    }
    const auto cuts = cut_up(talk, stream, random, 100, 400);
    const IwarpTalk::Sent& missed = cuts[random() % (cuts.size() / 2 + 1)];
    for (const IwarpTalk::Sent& cut : cuts) {
      if (&cut != &missed) talk.record(cut);
    }
    talk.ack(1);
    const std::size_t beheaded = std::count_if(starts.begin(), starts.end(), [&](std::uint32_t at) {
      return at + 24 - missed.sequence < missed.bytes.size() + 24;
    });

    Facts facts;
    const std::vector<Buffer> found = headers_in(talk.trace, facts);
    const std::vector<Buffer> sent = headers_of(work.segments);
    RC_ASSERT(std::includes(sent.begin(), sent.end(), found.begin(), found.end()));
    RC_ASSERT(found.size() + beheaded + (markers ? 1 : 0) >= sent.size());
    const IwarpSide& side = facts.iwarp.connections.at(0).sides[0];
    RC_ASSERT(side.tcp.capture_missed_bytes == missed.bytes.size());
    RC_ASSERT(side.violations.empty());
    RC_ASSERT(!side.bad_crcs);
  }));
}

TEST_CASE("a start-up frame may come a few bytes at a time") {
  IwarpTalk talk;
  for (const std::uint8_t byte : mpa_request(mpa_flag::crc, letters(5))) talk.send_bytes(0, {byte});
  talk.send_bytes(1, mpa_reply(0) + talk.writers[1].frame(ddp_send(1)));
  const Facts facts = facts_of(talk.trace);
  CHECK(facts.streams[0].pairing == Pairing::cm);
  CHECK(facts.iwarp.connections.at(0).sides[1].good_crcs == 1);
}

TEST_CASE("each direction has markers only if its receiver asked for them") {
  IwarpTalk talk;
  talk.send_bytes(0, mpa_request(mpa_flag::crc | mpa_flag::markers));
  talk.send_bytes(1, mpa_reply(0));
  talk.writers[1].markers = true;
  talk.send(0, ddp_send(1, 2000));
  talk.send(1, ddp_send(1, 2000));
  const Facts facts = facts_of(talk.trace);
  for (const int from : {0, 1}) {
    CHECK(facts.iwarp.connections.at(0).sides[from].good_crcs == 1);
    CHECK(facts.iwarp.connections.at(0).sides[from].has_markers == (from == 1));
  }
}

TEST_CASE("an absurd length costs one FPDU") {
  for (const bool crc : {false, true}) {
    for (const int length : {0, 3, 100, 2000, 0xffff}) {
      CAPTURE(crc);
      CAPTURE(length);
      IwarpTalk talk;
      talk.handshake(flags_for(crc, false));
      for (std::uint32_t msn = 1; msn <= 20; ++msn) {
        Buffer fpdu = talk.writers[0].frame(ddp_send(msn, 500));
        if (msn == 5) {
          fpdu[0] = length >> 8;
          fpdu[1] = length & 0xff;
        }
        talk.send_bytes(0, fpdu);
      }
      const CaptureReport report = analyze(talk.trace);
      CHECK(report.totals.iwarp_fpdus == (length == 100 ? 20 : 19));
      CHECK(alarms(report) == RuleIds{crc && length == 100 ? "bad-crc" : "iwarp-protocol"});
    }
  }
}

TEST_CASE("a snap length leaves CRCs unverified, not bad") {
  for (const bool handshake : {true, false}) {
    IwarpTalk talk;
    if (handshake) talk.handshake();
    for (std::uint64_t index = 0; index < 10; ++index) talk.send(0, ddp_write(index * 4096));
    talk.ack(1);
    for (Record& record : talk.trace) record.cut_to(96);
    const CaptureReport report = analyze(talk.trace);
    CHECK(report.totals.iwarp_fpdus == 10);
    CHECK(report.streams[0].payload_bytes == 10'000);
    CHECK(report.findings.empty());
    CHECK(is_inconclusive(report, "bad-crc"));
  }
}

TEST_CASE("a hole that is never filled reaches the cap, and decoding goes on") {
  IwarpTalk talk;
  talk.handshake(0);
  talk.prepare_fpdu(0, ddp_write(0));
  const Buffer fpdu = talk.writers[0].frame(ddp_write(0, 60'000));
  for (int count = 0; count < 150; ++count) talk.record(talk.prepare(0, fpdu));
  const CaptureReport report = analyze(talk.trace);
  CHECK(report.totals.iwarp_fpdus == 150);
  CHECK(alarms(report) == RuleIds{"capture-limit"});
  CHECK(is_inconclusive(report, "iwarp-tcp-stall"));
}

TEST_CASE("a damaged sequence number is ignored, and a real leap is followed") {
  IwarpTalk talk;
  talk.handshake();
  talk.send(0, ddp_write(0));
  talk.record({0, talk.next[0] + 0x4000'0000, letters(100), 0});
  talk.send(0, ddp_write(0));
  talk.next[0] += 0x9000'0000;
  for (int count = 0; count < 5; ++count) talk.send(0, ddp_write(0));
  talk.ack(1);
  const CaptureReport report = analyze(talk.trace);
  CHECK(report.totals.iwarp_fpdus == 6);
  CHECK(rules_fired(report) == RuleIds{"capture-drops"});
}

TEST_CASE("other TCP is never taken for iWARP") {
  Random random{5};
  const auto repeated = [](std::string_view hex) {
    const Buffer unit = from_hex(hex);
    Buffer bytes;
    while (bytes.size() < 100'000) bytes.insert(bytes.end(), unit.begin(), unit.end());
    return bytes;
  };
  // The repeats are arrays of the float 6.03 and the double 8976, and the start of a key.
  for (const Buffer& stream : {noise(random, 600'000), Buffer(50'000), letters(50'000),
                               repeated("c3f5c140"), repeated("00000000 0088c140"),
                               repeated("0010c140 00000000"), repeated("4d504120 494420")}) {
    IwarpTalk talk;
    for (const auto& cut : cut_up(talk, stream, random, 1448, 1)) talk.record(cut);
    const Facts facts = facts_of(talk.trace);
    CHECK(facts.streams.empty());
    CHECK(facts.totals.iwarp_fpdus == 0);
    CHECK(facts.limits.empty());
  }
}

}  // namespace
}  // namespace rdmascope::test
