#include "capture/selection.h"

#include "capture/capture_files.h"

namespace rdmascope::test {
namespace {

using Numbers = std::vector<FrameNumber>;

ReadCapture read_selected(const std::string& file, const ReadOptions& options) {
  return read_all(select_frames(read_capture(bytes_of(file)), options));
}

std::string udp_in_ipv4(int port) {
  const FileEncoder net{true};
  return net.u32(0x4500001c) + net.u32(0) + net.u32(0x40110000) + net.u64(1) + net.u16(9) +
         net.u16(port) + net.u32(8 << 16);
}

}  // namespace

TEST_CASE("a filter is compiled for each link type, and frames keep their numbers") {
  const FileEncoder& e = little_endian;
  const std::string ethernet = std::string(12, '\2') + '\x08' + '\0';
  const std::string erf = e.u64(0) + '\2' + std::string(9, '\0') + ethernet;
  std::string file = e.section() + e.interface(1) + e.interface(101) + e.interface(197);
  for (const int port : {53, 4791}) {
    const std::string ip = udp_in_ipv4(port);
    file += e.packet(0, 1, ethernet + ip) + e.packet(1, 1, ip) + e.packet(2, 1, erf + ip);
  }
  const ReadCapture read = read_selected(file, {.filter = "udp port 4791"});
  CHECK((read.numbers() == Numbers{4, 5, 6}));
  CHECK(read.info.frames_left_out == 3);
  CHECK(
      (read_selected(file, {.filter = "ether src 2:2:2:2:2:2"}).numbers() == Numbers{1, 3, 4, 6}));
}

TEST_CASE("a filter that cannot work is refused at once") {
  CHECK_MENTIONS(refusal([] { read_selected(numbered_pcap(1), {.filter = "udp.port == 4791"}); }),
                 "tcpdump's syntax");
  const std::string raw_ip = little_endian.pcap_header(0xa1b2c3d4, 101);
  CHECK_MENTIONS(refusal([&] { read_selected(raw_ip, {.filter = "vlan 3"}); }), "'vlan 3'");
}

TEST_CASE("a time window counts from the epoch or from the first frame, and includes its ends") {
  const std::string file = numbered_pcap(2000, 101);
  const auto at = [](Nanos seconds) { return TimeBound{seconds * second, false}; };
  const auto after = [](Nanos seconds) { return TimeBound{seconds * second, true}; };
  CHECK((read_selected(file, {.from = at(2000), .until = at(2001)}).numbers() ==
         Numbers{1900, 1901}));
  CHECK((read_selected(file, {.from = after(2), .until = at(104)}).numbers() == Numbers{3, 4}));
  CHECK(read_selected(file, {.until = after(0)}).info.frames_left_out == 1999);
  CHECK(read_selected(file, {.until = TimeBound{INT64_MAX, true}}).frames.size() == 2000);
  CHECK_MENTIONS(refusal([&] { read_selected(file, {.from = after(2), .until = after(1)}); }),
                 "ends before it starts");
}

}  // namespace rdmascope::test
