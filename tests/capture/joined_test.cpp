#include "capture/joined.h"

#include <filesystem>

#include "capture/capture_files.h"
#include "support/paths.h"

namespace rdmascope::test {
namespace {

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

}  // namespace

TEST_CASE("rotated pieces in any order read as the capture they were cut from, one at a time") {
  const ScratchFolder folder;
  std::vector<std::string> paths(30);
  for (int i = 0; i < 30; ++i) {
    paths[i] =
        save(folder / ("ring" + std::to_string(i)), numbered_pcap(10, 1 + (i + 17) % 30 * 10));
  }
  const std::ptrdiff_t before = open_descriptors();
  const auto source = open_joined(paths);
  for (FrameBatch batch; source->next(batch);) CHECK(open_descriptors() <= before + 2);
  CHECK(source->progress() == 1.0);

  const ReadCapture read = read_all(open_joined(paths));
  CHECK((read.frames == read_all(numbered_pcap(300)).frames));
  CHECK(read.info.interfaces.size() == 1);
}

TEST_CASE("two directions, each rotated, are merged by time") {
  const ScratchFolder folder;
  const std::vector<std::string> paths{save(folder / "even2", numbered_pcap(1000, 1002, 2)),
                                       save(folder / "odd", numbered_pcap(1500, 1, 2)),
                                       save(folder / "even1", numbered_pcap(500, 2, 2)),
                                       save(folder / "just-opened", little_endian.pcap_header())};
  CHECK((read_all(open_joined(paths)).frames == read_all(numbered_pcap(3000)).frames));
  const ReadCapture window = read_all(open_joined(paths, {.from = TimeBound{2998 * second, true}}));
  CHECK((window.numbers() == std::vector<FrameNumber>{2999, 3000}));
}

TEST_CASE("pieces that start in the same instant follow their numbers") {
  const ScratchFolder folder;
  const FileEncoder& e = little_endian;
  const ReadCapture read =
      read_all(open_joined({save(folder / "x.pcap10", e.pcap_header() + e.record(1, 0, "ten")),
                            save(folder / "x.pcap9", e.pcap_header() + e.record(1, 0, "nine"))}));
  CHECK(read.frames.at(0).bytes == "nine");
}

TEST_CASE("the ports of a tap are one interface, and their drops add up") {
  const ScratchFolder folder;
  const FileEncoder& e = little_endian;
  const auto port = [&](const std::string& name) {
    return save(folder / name, e.section() + e.interface(1, e.option(2, name)) +
                                   e.packet(0, 1, name) + e.statistics(0, e.option(5, e.u64(4))));
  };
  const ReadCapture read = read_all(open_joined({port("rx"), port("tx")}));
  REQUIRE(read.info.interfaces.size() == 1);
  CHECK(read.info.interfaces[0].dropped == 8);
}

TEST_CASE("a damaged piece is named, and the others are still read") {
  const ScratchFolder folder;
  const std::string cut = save(folder / "cut", numbered_pcap(5) + "xx");
  const std::string good = save(folder / "good", numbered_pcap(5, 6));
  const std::string empty = save(folder / "empty", "");
  const ReadCapture read = read_all(open_joined({good, cut, empty}));
  CHECK(read.frames.size() == 10);
  REQUIRE(read.info.problems.size() == 2);
  CHECK(read.info.problems[0].message == empty + ": the file is empty");
  CHECK_MENTIONS(read.info.problems[1].message, cut + ": the file ends inside record 6");

  CHECK_MENTIONS(refusal([&] { open_joined({good, folder / "typo"}); }), "typo: no such file");
  CHECK_MENTIONS(refusal([&] { open_joined({good, folder / "./good"}); }), "are the same file");
  CHECK_MENTIONS(refusal([&] {
                   open_joined({empty, save(folder / "text", "hello")});
                 }),
                 "is empty");
}

}  // namespace rdmascope::test
