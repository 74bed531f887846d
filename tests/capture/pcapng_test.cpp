#include <rapidcheck.h>

#include <sstream>

#include "capture/capture_files.h"
#include "capture/input_limits.h"
#include "capture/pcapng_writer.h"

namespace rdmascope::test {
namespace {

Nanos time_of_ticks(std::uint8_t resolution, std::uint64_t ticks, std::int64_t offset = 0) {
  const FileEncoder& e = little_endian;
  const std::string options =
      e.option(9, {static_cast<char>(resolution)}) + e.option(14, e.u64(offset));
  return read_all(e.section() + e.interface(1, options) + e.packet(0, ticks, "x"))
      .frames.at(0)
      .time;
}

std::string mixed_pcapng() {
  const FileEncoder& e = little_endian;
  const FileEncoder big{true};
  return e.section() + e.interface(1, e.option(2, "eth0") + e.option(8, e.u64(400'000'000'000))) +
         e.packet(0, 1, "one") + e.interface(247, e.option(9, "\x09")) +
         e.packet(1, 2001, "two", e.option(4, e.u64(3))) + e.statistics(0, e.option(5, e.u64(7))) +
         big.section() + big.interface(1, big.option(2, "eth0")) + big.interface(101) +
         big.packet(1, 3, "three") + big.packet(0, 4, "four") +
         big.statistics(0, big.option(7, big.u64(10)));
}

}  // namespace

TEST_CASE("pcapng sections, interfaces and link types are kept apart") {
  for (const std::size_t piece : {std::size_t{1}, SIZE_MAX}) {
    const ReadCapture read = read_all(mixed_pcapng(), piece);
    CHECK((read.frames == std::vector<StoredFrame>{{1000, "one", 3, 1, 0},
                                                   {2001, "two", 3, 2, 1, LinkType::infiniband},
                                                   {3000, "three", 5, 3, 2, LinkType::raw_ip},
                                                   {4000, "four", 4, 4, 0}}));
    REQUIRE(read.info.interfaces.size() == 3);
    CHECK(read.info.interfaces[0].name == "eth0");
    CHECK(read.info.interfaces[0].speed == 400'000'000'000);
    CHECK(read.info.interfaces[0].dropped == 17);
    CHECK(read.info.interfaces[1].dropped == 3);
    CHECK_FALSE(read.info.interfaces[2].dropped.has_value());
  }
}

TEST_CASE("drop counts that tell of the same drops are not added up") {
  const FileEncoder& e = little_endian;
  const std::string file =
      e.section() + e.interface() + e.packet(0, 1, "x", e.option(4, e.u64(4))) +
      e.statistics(0, e.option(5, e.u64(4))) + e.statistics(0, e.option(5, e.u64(6)));
  CHECK(read_all(file).info.interfaces.at(0).dropped == 6);
}

TEST_CASE("any pcapng time resolution and offset gives nanoseconds") {
  CHECK(time_of_ticks(0, 3) == 3 * second);
  CHECK(time_of_ticks(3, 3) == 3 * millisecond);
  CHECK(time_of_ticks(12, 3'999) == 3);
  CHECK(time_of_ticks(0x80 | 10, 1024 + 512) == 1500 * millisecond);
  CHECK(time_of_ticks(0x80 | 32, 1'700'000'000ULL << 32 | 1U << 30) == 1'700'000'000'250'000'000);
  CHECK(time_of_ticks(6, 5, 100) == 100 * second + 5 * microsecond);
  CHECK(time_of_ticks(6, 5, -100) == 0);
  CHECK(time_of_ticks(0, ~0ULL, INT64_MAX) == latest_time);
  CHECK(time_of_ticks(9, ~0ULL) == latest_time);
  CHECK(time_of_ticks(127, ~0ULL) == 0);
}

TEST_CASE("simple and obsolete packet blocks are frames, and custom blocks take a number") {
  const FileEncoder& e = little_endian;
  const std::string obsolete =
      e.block(2, e.u16(0) + e.u16(2) + e.u32(0) + e.u32(9) + e.u32(3) + e.u32(70) + "old");
  const ReadCapture read =
      read_all(e.section() + e.interface(1, "", 5) + obsolete + e.block(4, e.u32(0)) +
               e.block(0xbad, e.u32(32473)) + e.block(3, e.u32(80) + "short"));
  CHECK((read.frames == std::vector<StoredFrame>{{9000, "old", 70, 1}, {9000, "short", 80, 3}}));
  CHECK(read.info.interfaces.at(0).dropped == 2);
}

TEST_CASE("a corrupt pcapng block ends the file with its cause") {
  const FileEncoder& e = little_endian;
  const std::string good = e.section() + e.interface() + e.packet(0, 1, "good");
  const std::pair<std::string, const char*> endings[] = {
      {e.packet(1, 1, "x"), "never described"},
      {e.u32(6) + e.u32(~0U) + e.u64(0), "over the limit of 16 MiB"},
      {e.u32(6) + e.u32(8) + e.u64(0), "too short"},
      {e.block(6, "tiny"), "too short for its type"},
      {e.u32(99) + e.u32(12) + e.u32(16), "two lengths differ"},
      {e.block(6, e.u32(0) + e.u64(0) + e.u32(5) + e.u32(5) + "four"), "longer than its block"},
      {e.block(0x0a0d0d0a, std::string(16, 'x')), "byte-order mark"},
      {std::string(64, '\0'), "zeros"},
      {e.packet(0, 1, "cut").substr(0, 30), "ends inside record 2"}};
  for (const auto& ending : endings) {
    const ReadCapture read = read_all(good + ending.first);
    CHECK(read.frames.size() == 1);
    CHECK_MENTIONS(read.problem(), ending.second);
  }
}

TEST_CASE("interfaces past the limit end the file") {
  const FileEncoder& e = little_endian;
  std::string file = e.section();
  for (std::size_t i = 0; i < max_interfaces; ++i) file += e.interface();
  const ReadCapture read =
      read_all(file + e.packet(max_interfaces - 1, 1, "x") + e.interface() + e.packet(0, 1, "x"));
  CHECK(read.frames.size() == 1);
  CHECK(read.info.problems.at(0).kind == ReadProblem::Kind::limit);
}

TEST_CASE("whatever bytes are changed, frames stay within bounds and piece size does not matter") {
  CHECK(rc::check([](const std::vector<std::pair<std::uint16_t, char>>& changes) {
    std::string file = mixed_pcapng();
    for (std::size_t i = 0; i < std::min<std::size_t>(changes.size(), 3); ++i) {
      file[changes[i].first % file.size()] = changes[i].second;
    }
    ReadCapture whole;
    ReadCapture pieces;
    RC_ASSERT(refusal([&] { whole = read_all(file); }) ==
              refusal([&] { pieces = read_all(file, 7); }));
    RC_ASSERT(whole.frames == pieces.frames);
    RC_ASSERT(whole.problem() == pieces.problem());
    for (const StoredFrame& frame : whole.frames) {
      RC_ASSERT(frame.interface < whole.info.interfaces.size());
      RC_ASSERT(frame.time >= 0 && frame.time <= latest_time);
    }
  }));
}

TEST_CASE("written pcapng reads back, with link type 247 wrapped as ERF") {
  const std::string file = mixed_pcapng();
  const auto source = read_capture(bytes_of(file));
  std::ostringstream out;
  PcapngWriter writer{out, "about the file"};
  const std::string comments[] = {"a remark", std::string(70'000, 'x')};
  for (FrameBatch batch; source->next(batch);) {
    for (const Frame& frame : batch.frames) writer.write(frame, source->info(), comments);
  }
  writer.write_drop_counts(source->info());

  ReadCapture expected = read_all(file);
  // 2,001 ns is 8,594 in units of 2^-32 s.
  const std::string erf_header =
      little_endian.u64(8594) + "\x15\4" + FileEncoder{true}.number(0x0013'0000'0003, 6);
  expected.frames[1] = {2001, erf_header + "two", 19, 2, 1, LinkType::erf};
  const ReadCapture read = read_all(out.str());
  CHECK((read.frames == expected.frames));
  CHECK(read.problem().empty());
  CHECK(read.info.interfaces.at(0).name == "eth0");
  CHECK(read.info.interfaces.at(0).dropped == 17);
  CHECK(out.str().find(little_endian.option(1, "a remark")) != std::string::npos);
}

}  // namespace rdmascope::test
