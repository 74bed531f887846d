// A session that can read the file must show what one that cannot shows, as from a pipe.
#include "session/session.h"

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "base/error.h"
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

void show(Session& session, const Frame& frame, Session::Visit visit, const char* path,
          Lines& lines) {
  if (!session.visit(frame, visit, path)) return;
  std::string& line = lines.emplace_back(std::to_string(frame.number));
  for (const FieldValue& value : session.fields()) {
    line.append(" ").append(value.field->name).append("=").append(std::to_string(value.number));
    line.append(value.bytes.begin(), value.bytes.end());
  }
}

/// Both passes, and then the findings. Each frame in `named_ports` is under Decode As.
Lines all_shown(const Frames& frames, const char* path,
                const std::map<FrameNumber, std::uint16_t>& named_ports = {}) {
  Session session{{}, true};
  Lines lines;
  for (const Frame& frame : frames) {
    if (named_ports.contains(frame.number))
      session.add_roce_port(named_ports.at(frame.number), path);
    show(session, frame, Session::Visit::first, path, lines);
  }
  session.conclude_if_ours(path);
  for (const Frame& frame : frames) show(session, frame, Session::Visit::again, path, lines);
  session.conclude(path);
  lines.push_back(std::to_string(session.report()->totals.frames));
  for (const Finding& finding : session.report()->findings) lines.push_back(finding.summary);
  return lines;
}

void check_as_from_a_pipe(const Frames& frames, const Capture& capture,
                          const std::map<FrameNumber, std::uint16_t>& named_ports = {}) {
  const Lines from_pipe = all_shown(frames, nullptr, named_ports);
  const Lines from_file = all_shown(frames, capture.path.c_str(), named_ports);
  REQUIRE(from_file.size() == from_pipe.size());
  for (std::size_t i = 0; i < from_pipe.size(); ++i) REQUIRE(from_file[i] == from_pipe[i]);
}

void first_pass(Session& session, std::span<const Frame> frames, const Capture& capture) {
  for (const Frame& frame : frames)
    session.visit(frame, Session::Visit::first, capture.path.c_str());
}

}  // namespace

TEST_CASE("the plugin analyses ahead, and shows only what was known at each frame") {
  const Capture capture{
      one_after_another({plain_tcp(120), recorded("loss-storm.sender"), plain_tcp(20),
                         recorded("siw-crc-reorder.receiver"), recorded("rnr.sender")})};
  check_as_from_a_pipe(capture.frames, capture);

  const Capture short_one{recorded("rnr.sender")};
  const auto is_rdma = [](const Frame& frame) { return decode(frame).kind == PacketKind::rdma; };
  const auto first = std::ranges::find_if(short_one.frames, is_rdma);
  Session session{{}, true};
  first_pass(session, {short_one.frames.begin(), first + 1}, short_one);
  CHECK(session.note_of(std::find_if(first + 1, short_one.frames.end(), is_rdma)->number).stream !=
        no_stream);
}

TEST_CASE("the plugin goes on from one run of frames to the next") {
  Trace trace;
  const Envelope out;
  for (std::uint32_t psn = 0; psn < 2500; ++psn) {
    // The first few are large, so that the file is read in several batches.
    const std::uint32_t size = psn < 300 ? 1024 : 4;
    trace.push_back(
        {.bytes = build_frame(out, {.opcode = op::send_only, .psn = psn, .size = size})});
    if (psn % 2 != 0)
      trace.push_back({.bytes = build_frame(out.reversed(), {.opcode = op::ack, .psn = psn})});
  }
  for (Nanos time = second; Record & record : trace) record.time = time += microsecond;
  const Capture capture{trace};
  Frames frames = capture.frames;
  SUBCASE("to the end") {}
  SUBCASE("until Wireshark stops") { frames.resize(3500); }
  check_as_from_a_pipe(frames, capture);
}

TEST_CASE("the plugin shows a management request before it knows of the response") {
  Trace trace = records_of("subnet/captures/13-renumbered.pcap.gz");
  trace.resize(300);
  const Capture capture{trace};
  check_as_from_a_pipe(capture.frames, capture);
}

TEST_CASE("the plugin finds iWARP that was joined midway on the same frame as the engine") {
  const Capture capture{one_after_another({plain_tcp(50), recorded("siw-crc-midstream.sender")})};
  check_as_from_a_pipe(capture.frames, capture);
}

TEST_CASE("the plugin shows no MPA reply before the segment that it waited for") {
  IwarpTalk talk;
  talk.send_bytes(0, mpa_request(mpa_flag::crc));
  const Buffer reply = mpa_reply(mpa_flag::crc, letters(20));
  const IwarpTalk::Sent head = talk.prepare(1, {reply.begin(), reply.end() - 10});
  talk.record(talk.prepare(1, {reply.end() - 10, reply.end()}));
  talk.record(head);
  talk.send(0, ddp_send(1));
  const Capture capture{talk.trace};
  check_as_from_a_pipe(capture.frames, capture);
}

TEST_CASE("the plugin follows Wireshark where its frames are not the file's") {
  const Capture capture{
      one_after_another({plain_tcp(10), recorded("loss-single.sender"), plain_tcp(3)})};
  Frames frames = capture.frames;
  SUBCASE("it stops early") { frames.resize(70); }
  SUBCASE("it stops before any RDMA") { frames.resize(15); }
  SUBCASE("the first frame is ignored") { frames.erase(frames.begin()); }
  SUBCASE("the first RDMA is ignored") { frames.erase(frames.begin() + 15, frames.begin() + 50); }
  SUBCASE("all RDMA is ignored") { frames.erase(frames.begin() + 15, frames.end() - 5); }
  SUBCASE("a later frame is ignored") { frames.erase(frames.begin() + 60); }
  SUBCASE("later frames are shifted in time") {
    for (Frame& frame : std::span{frames}.subspan(60)) frame.time += second;
  }
  SUBCASE("another file has taken its name") {
    Trace other = capture.trace;
    for (Record& record : other) record.bytes[30] ^= 1;
    write_pcap(capture.path, other);
  }
  check_as_from_a_pipe(frames, capture);
}

TEST_CASE("Decode As holds for frames that the plugin had read ahead") {
  Trace trace;
  for (std::uint32_t psn = 0; psn < 30; ++psn) {
    const auto port = static_cast<std::uint16_t>(psn < 3 ? 53 : 5000 + psn / 10);
    Buffer bytes =
        build_frame({.dst_port = port}, {.opcode = op::send_only, .psn = psn, .size = 8});
    // With a right ICRC it would be known by its content.
    bytes.back() ^= 1;
    trace.push_back({.time = second + psn * microsecond, .bytes = bytes});
  }
  const Capture capture{trace};
  const std::map<FrameNumber, std::uint16_t> ports{{4, 5000}, {11, 5001}, {21, 5002}};
  CHECK(all_shown(capture.frames, capture.path.c_str(), ports).size() >= 2 * 27);
  check_as_from_a_pipe(capture.frames, capture, ports);
}

TEST_CASE("the plugin keeps up with a file that is still being written") {
  const Capture capture{one_after_another({plain_tcp(10), recorded("loss-single.sender")})};
  const std::string growing = capture.folder / "growing.pcap";
  std::ifstream whole{capture.path, std::ios::binary};
  std::ofstream out{growing, std::ios::binary};
  Session session{{}, true};
  Lines lines;
  const auto grow_by = [&](std::streamsize size) {
    std::string piece(size, '\0');
    out.write(piece.data(), whole.read(piece.data(), size).gcount()).flush();
  };
  // The file's header, and enough that it always ends inside a record.
  grow_by(24 + 20);
  for (const Frame& frame : capture.frames) {
    grow_by(16 + frame.captured_length);
    show(session, frame, Session::Visit::first, growing.c_str(), lines);
  }
  REQUIRE(lines.size() > 100);
  Lines from_pipe = all_shown(capture.frames, nullptr);
  from_pipe.resize(lines.size());
  CHECK(lines == from_pipe);
}

TEST_CASE("the plugin analyses an unrelated capture only when its report is asked for") {
  const Capture capture{plain_tcp(100)};
  Session session{{}, true};
  first_pass(session, capture.frames, capture);
  session.conclude_if_ours(capture.path.c_str());
  CHECK(session.report() == nullptr);
  session.conclude(capture.path.c_str());
  CHECK(finding_of(*session.report(), "no-rdma-traffic").summary.ends_with("200 frames: 200 TCP."));
}

TEST_CASE("the plugin goes on past damage that stops its own reader and not Wireshark's") {
  Trace trace = one_after_another({plain_tcp(10), recorded("rnr.sender")});
  trace.insert(trace.begin() + 5, Record{});
  const Capture capture{trace};
  Session session{{}, true};
  first_pass(session, capture.frames, capture);
  session.conclude(capture.path.c_str());
  CHECK(rules_fired(*session.report()).contains("capture-damaged"));
  CHECK(session.report()->totals.rdma_packets == facts_of(trace).totals.rdma_packets);
}

TEST_CASE("the plugin says so if the file is gone when it has to be read again") {
  const Capture capture{recorded("loss-single.sender")};
  Session session{{}, true};
  first_pass(session, std::span{capture.frames}.first(50), capture);
  std::filesystem::remove(capture.path);
  CHECK_THROWS_WITH_AS(session.conclude(capture.path.c_str()),
                       (capture.path + " was moved or changed while it was being read").c_str(),
                       InputError);
}

}  // namespace rdmascope::test
