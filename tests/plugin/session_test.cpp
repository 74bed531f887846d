#include "session/session.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <random>

#include "support/iwarp_builder.h"
#include "support/paths.h"
#include "support/trace.h"

namespace rdmascope::test {
namespace {

using plugin::Session;
using Frames = std::vector<Frame>;
using Lines = std::vector<std::string>;

Trace records_of(const std::string& name) {
  Trace trace;
  const auto source = open_capture(testdata(name));
  for (FrameBatch batch; source->next(batch);) {
    for (const Frame& frame : batch.frames) {
      trace.push_back({.time = frame.time,
                       .bytes = {frame.bytes().begin(), frame.bytes().end()},
                       .link_type = frame.link_type,
                       .wire_length = frame.wire_length});
    }
  }
  return trace;
}

Trace recorded(const std::string& name) { return records_of("lab/captures/" + name + ".pcap"); }

Trace plain_tcp(int segments) {
  std::mt19937 random{6};
  IwarpTalk talk{50'000};
  for (Buffer payload(1448); segments-- != 0; talk.ack(1)) {
    std::ranges::generate(payload, std::ref(random));
    talk.send_bytes(0, payload);
  }
  return talk.trace;
}

Trace one_after_another(std::initializer_list<Trace> parts) {
  Trace whole;
  for (const Trace& part : parts) {
    const Nanos shift = whole.empty() ? 0 : whole.back().time + microsecond - part.front().time;
    for (const Record& record : part) whole.emplace_back(record).time += shift;
  }
  return whole;
}

/// A trace, its file, and its frames as Wireshark hands them over.
struct Capture {
  explicit Capture(Trace records) : trace{std::move(records)} {
    write_pcap(path, trace);
    for (const Record& record : trace) frames.push_back(record.frame(frames.size() + 1));
  }

  ScratchFolder folder;
  std::string path = folder / "capture.pcap";
  Trace trace;
  Frames frames;
};

/// Each frame's fields as a line of text.
Lines pass_over(Session& session, std::span<const Frame> frames, Session::Visit visit) {
  Lines lines;
  for (const Frame& frame : frames) {
    std::string& line = lines.emplace_back();
    if (!session.visit(frame, visit)) continue;
    for (const FieldValue& value : session.fields()) {
      line.append(value.field->name).append("=").append(std::to_string(value.number));
      line.append(value.bytes.begin(), value.bytes.end()).append(" ");
    }
  }
  return lines;
}

Lines first_pass(Session& session, std::span<const Frame> frames) {
  return pass_over(session, frames, Session::Visit::first);
}

/// Both passes, and then the findings.
Lines all_shown(std::span<const Frame> frames, const std::string& path) {
  Session session{{}, true};
  session.set_path(path);
  Lines lines = first_pass(session, frames);
  session.conclude_if_relevant();
  std::ranges::copy(pass_over(session, frames, Session::Visit::again), std::back_inserter(lines));
  REQUIRE(session.report() != nullptr);
  for (const Finding& finding : session.report()->findings) lines.push_back(finding.summary);
  return lines;
}

bool any_shows(const Lines& lines, const std::string& field) {
  return std::ranges::any_of(
      lines, [&](const std::string& line) { return line.find(field + "=") != line.npos; });
}

}  // namespace

TEST_CASE(
    "the plugin shows the same with the file as without it, when the file has nothing to add") {
  const Capture capture{one_after_another(
      {plain_tcp(20), recorded("loss-single.sender"), recorded("siw-crc-reorder.receiver")})};
  const Lines without_file = all_shown(capture.frames, "");
  CHECK(any_shows(without_file, "rdma.finding"));
  CHECK(all_shown(capture.frames, capture.path) == without_file);
}

TEST_CASE("the plugin shows links to later frames only in the second pass") {
  Trace trace;
  std::string link;
  SUBCASE("to an ACK") {
    trace = recorded("rc-send.sender");
    link = "rdma.analysis.acked_in";
  }
  SUBCASE("to a management response") {
    trace = records_of("subnet/captures/13-renumbered.pcap.gz");
    trace.resize(300);
    link = "rdma.mad.response_in";
  }
  const Capture capture{trace};
  Session session{{}, true};
  session.set_path(capture.path);
  CHECK_FALSE(any_shows(first_pass(session, capture.frames), link));
  session.conclude_if_relevant();
  CHECK(any_shows(pass_over(session, capture.frames, Session::Visit::again), link));
}

TEST_CASE("the plugin analyses the frames that Wireshark gives it, and not the file's") {
  Capture capture{recorded("loss-single.sender")};
  std::size_t count = capture.frames.size();
  SUBCASE("Wireshark stops early") { count = 70; }
  SUBCASE("another file has taken the name") { write_pcap(capture.path, plain_tcp(5)); }
  Session session{{}, true};
  session.set_path(capture.path);
  first_pass(session, std::span{capture.frames}.first(count));
  SUBCASE("the file is deleted") { std::filesystem::remove(capture.path); }
  session.conclude();

  capture.trace.resize(count);
  const CaptureReport expected = analyze(capture.trace);
  CHECK(session.report()->totals.frames == count);
  CHECK(session.report()->totals.rdma_packets == expected.totals.rdma_packets);
  CHECK(rules_fired(*session.report()) == rules_fired(expected));
}

TEST_CASE("the plugin finds no damage in a file that was still being written") {
  const Capture capture{recorded("loss-single.sender")};
  const std::string growing = capture.folder / "growing.pcap";
  std::filesystem::copy_file(capture.path, growing);
  // The file's header, the first record, and half of the second record's header.
  std::filesystem::resize_file(growing, 24 + 16 + capture.frames[0].captured_length + 8);
  Session session{{}, true};
  session.set_path(growing);
  first_pass(session, capture.frames);
  std::filesystem::copy_file(capture.path, growing,
                             std::filesystem::copy_options::overwrite_existing);
  session.conclude();
  CHECK(rules_fired(*session.report()) == rules_fired(analyze(capture.trace)));
}

TEST_CASE("the plugin judges an unrelated capture only when its report is asked for") {
  const Capture capture{plain_tcp(100)};
  Session session{{}, true};
  first_pass(session, capture.frames);
  session.conclude_if_relevant();
  CHECK(session.report() == nullptr);
  session.conclude();
  CHECK(finding_of(*session.report(), "no-rdma-traffic").summary.ends_with("200 frames: 200 TCP."));
}

TEST_CASE("the plugin goes on past damage that stops its own reader and not Wireshark's") {
  Trace trace = one_after_another({plain_tcp(10), recorded("rnr.sender")});
  trace.insert(trace.begin() + 5, Record{});
  const Capture capture{trace};
  Session session{{}, true};
  session.set_path(capture.path);
  first_pass(session, capture.frames);
  session.conclude();
  CHECK(rules_fired(*session.report()).contains("capture-damaged"));
  CHECK(session.report()->totals.rdma_packets == facts_of(trace).totals.rdma_packets);
}

TEST_CASE("a record number may pass 32 bits under a read filter, though a shown number does not") {
  constexpr FrameNumber last_shown = 0xffff'ffff;
  plugin::FrameNumbers numbers;
  CHECK(numbers.admit(last_shown) == last_shown);
  CHECK(numbers.admit(last_shown) == last_shown + 1);
  CHECK(numbers.record_of(last_shown) == last_shown + 1);
  CHECK(numbers.shown_as(last_shown + 1) == last_shown);
  CHECK(numbers.shown_as(last_shown) == 0);
}

}  // namespace rdmascope::test
