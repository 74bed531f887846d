#include <pcap/pcap.h>

#include <cstdlib>
#include <filesystem>

#include "capture/capture_files.h"
#include "capture/input_limits.h"
#include "support/paths.h"

namespace rdmascope::test {
namespace {

/// Gives how many of the files under `folder` libpcap opened.
int compare_with_libpcap(const std::filesystem::path& folder) {
  int compared = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{folder}) {
    const std::string path = entry.path();
    char error[PCAP_ERRBUF_SIZE];
    pcap_t* handle =
        pcap_open_offline_with_tstamp_precision(path.c_str(), PCAP_TSTAMP_PRECISION_NANO, error);
    if (handle == nullptr) continue;
    std::vector<StoredFrame> expected;
    pcap_pkthdr* header = nullptr;
    const u_char* data = nullptr;
    int status = 0;
    while ((status = pcap_next_ex(handle, &header, &data)) == 1) {
      expected.push_back({header->ts.tv_sec * second + header->ts.tv_usec,
                          {reinterpret_cast<const char*>(data), header->caplen},
                          std::max(header->len, header->caplen),
                          static_cast<FrameNumber>(expected.size() + 1),
                          0,
                          pcap_datalink(handle) == DLT_RAW
                              ? LinkType::raw_ip
                              : static_cast<LinkType>(pcap_datalink(handle))});
    }
    pcap_close(handle);

    ReadCapture ours = read_all(open_capture(path));
    for (StoredFrame& frame : ours.frames) frame.interface = 0;
    CAPTURE(path);
    CHECK((ours.frames == expected));
    CHECK(ours.info.problems.empty() == (status == PCAP_ERROR_BREAK));
    ++compared;
  }
  return compared;
}

}  // namespace

TEST_CASE("the reader agrees with libpcap on the project's recordings") {
  CHECK(compare_with_libpcap(testdata("")) > 50);
}

TEST_CASE("the reader agrees with libpcap on the public captures") {
  const char* shared = std::getenv("RDMASCOPE_SHARED");
  const std::filesystem::path folder =
      (shared != nullptr ? std::filesystem::path{shared} : testdata("../../shared")) / "captures";
  if (!std::filesystem::exists(folder)) {
    MESSAGE("skipped: RDMASCOPE_SHARED names no folder with captures/ in it");
    return;
  }
  CHECK(compare_with_libpcap(folder) > 100);
}

TEST_CASE("pcap is read in both byte orders and both resolutions") {
  for (const FileEncoder e : {FileEncoder{false}, FileEncoder{true}}) {
    const ReadCapture micro =
        read_all(e.pcap_header(0xa1b2c3d4, 113) + e.record(7, 999'999, "abc"));
    CHECK((micro.frames ==
           std::vector<StoredFrame>{{7'999'999'000, "abc", 3, 1, 0, LinkType::linux_cooked}}));
    CHECK(micro.info.interfaces.at(0).time_resolution == microsecond);
    CHECK(micro.info.interfaces.at(0).snap_length == 65535);
    const ReadCapture nano = read_all(e.pcap_header(0xa1b23c4d) + e.record(7, 5, "abc"));
    CHECK(nano.frames.at(0).time == 7'000'000'005);
    CHECK(nano.info.interfaces.at(0).time_resolution == 1);
  }
}

TEST_CASE("rare pcap dialects are read") {
  const FileEncoder& e = little_endian;
  const std::string stamp = e.u32(1) + e.u32(0);
  const std::vector<StoredFrame> expected{{second, "abc", 60, 1}};
  const std::string lengths = e.u32(3) + e.u32(60);
  const std::string reversed = e.u32(60) + e.u32(3);

  CHECK((read_all(e.pcap_header(0xa1b2cd34) + stamp + lengths + e.u64(2) + "abc").frames ==
         expected));
  CHECK((read_all(e.pcap_header(0xa1b2c3d4, 0x24000001) + stamp + lengths + "abc").frames ==
         expected));
  CHECK((read_all(e.pcap_header(0xa1b2c3d4, 1, 2) + stamp + reversed + "abc").frames == expected));
  CHECK((read_all(e.pcap_header(0xa1b2c3d4, 1, 3) + stamp + reversed + "abc").frames == expected));
  CHECK((read_all(e.pcap_header(0xa1b2c3d4, 1, 3) + stamp + lengths + "abc").frames == expected));
  CHECK(read_all(e.pcap_header(0xa1b2c3d4, 12) + e.record(1, 0, "E")).frames.at(0).link_type ==
        LinkType::raw_ip);
}

TEST_CASE("odd but sound records are kept") {
  const FileEncoder& e = little_endian;
  const std::string largest(max_record_length, 'x');
  const ReadCapture read =
      read_all(e.pcap_header() + e.record(~0U, ~0U, "") + e.record(1, 0, largest) + e.u64(1) +
               e.u32(2) + e.u32(1) + "ab" + e.record(0, 0, largest));
  REQUIRE(read.frames.size() == 4);
  CHECK(read.frames[0].time <= latest_time);
  CHECK((read.frames[1].bytes == largest));
  CHECK(read.frames[2].wire_length == 2);
  CHECK(read.problem().empty());
}

TEST_CASE("a file gives the same frames however it arrives") {
  const std::string file = numbered_pcap(1500);
  const ReadCapture whole = read_all(file);
  REQUIRE(whole.frames.size() == 1500);
  CHECK(whole.frames.back().bytes.starts_with("1500."));
  for (const std::size_t piece : {13, 4096, 100'003})
    CHECK((read_all(file, piece).frames == whole.frames));
}

TEST_CASE("a file cut anywhere is read up to the cut, and says where") {
  const FileEncoder& e = little_endian;
  const std::string first = e.pcap_header() + e.record(1, 0, "first");
  const std::string file = first + e.record(2, 0, "second");
  for (std::size_t size = first.size() + 1; size < file.size(); ++size) {
    const ReadCapture read = read_all(file.substr(0, size));
    CHECK(read.frames.size() == 1);
    CHECK(read.problem() == "the file ends inside record 2, at byte " + std::to_string(size));
    CHECK(read.info.problems.at(0).after_frame == 1);
  }
  CHECK_MENTIONS(refusal([&] { read_all(file.substr(0, 20)); }), "ends inside its header");
  CHECK_MENTIONS(refusal([&] { read_all(file.substr(0, 30)); }), "ends inside record 1");
  CHECK(read_all(e.pcap_header()).problem().empty());
}

TEST_CASE("a 4 GB record, or a run of zeros, ends the file") {
  const FileEncoder& e = little_endian;
  const std::string start = e.pcap_header() + e.record(1, 0, "good");
  const ReadCapture huge = read_all(start + e.u64(2) + e.u32(~0U) + e.u32(~0U) + "x");
  CHECK(huge.frames.size() == 1);
  CHECK(huge.problem() ==
        "the file is corrupt: a record claims 4,294,967,295 bytes, over the limit of 1 MiB, after "
        "frame 1, at byte 44");
  const ReadCapture zeros = read_all(start + std::string(4096, '\0'));
  CHECK(zeros.frames.size() == 1);
  CHECK_MENTIONS(zeros.problem(), "zeros");
}

TEST_CASE("a bare ERF file is read, without its padding") {
  const FileEncoder network{true};
  const auto record = [&](char type, std::uint64_t time, const std::string& body, int wire) {
    return little_endian.u64(time) + type + '\4' + network.u16(16 + body.size()) + network.u16(0) +
           network.u16(wire) + body;
  };
  const std::string infiniband = record(21, 0x5'8000'0000, "12345...", 5);
  const ReadCapture read =
      read_all(infiniband + record(48, 0, "........", 0) + record(2, 6ULL << 32, "..123456", 64));
  CHECK(read.info.format == "ERF");
  REQUIRE(read.frames.size() == 2);
  CHECK((read.frames[0] ==
         StoredFrame{5'500'000'000, infiniband.substr(0, 21), 21, 1, 0, LinkType::erf}));
  CHECK(read.frames[1].number == 2);
  CHECK(read.frames[1].wire_length == 18 + 64);
}

}  // namespace rdmascope::test
