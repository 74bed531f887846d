// Seeds for the wrappings, sFlow, and the packets that are only counted. No recording has them.
#include <fmt/format.h>

#include <string>

#include "fuzz/harness/script.h"
#include "fuzz/harness/targets.h"

namespace rdmascope::test::fuzz {
namespace {

// Everything here is in hex, with no spaces, so that a length is half a string's.
const std::string seed_macs = "020000000002020000000001";

std::string zeros(std::size_t bytes) { return std::string(2 * bytes, '0'); }

std::string over_ipv4(int protocol, const std::string& body) {
  return fmt::format("456a{:04x}0000400040{:02x}00000a0000010a000002{}", 20 + body.size() / 2,
                     protocol, body);
}

/// `trimmed` bytes are counted in the UDP length alone.
std::string over_udp(int port, const std::string& body, std::size_t trimmed = 0) {
  return over_ipv4(
      17, fmt::format("c350{:04x}{:04x}0000{}", port, 8 + body.size() / 2 + trimmed, body));
}

std::string framed(const std::string& ip) { return seed_macs + "0800" + ip; }

std::string with_bth(int opcode, const std::string& rest, std::size_t trimmed = 0) {
  return over_udp(4791, fmt::format("{:02x}00ffff0000001220000005{}", opcode, rest), trimmed);
}

std::string tagged_run(int tag, const std::string& body) {
  return fmt::format("{:08x}{:08x}{}", tag, body.size() / 2, body);
}

std::vector<std::string> counted_packets() {
  const std::string write = zeros(16) + "00000400" + zeros(12);
  std::vector<std::string> packets{with_bth(0x04, zeros(20), 1000), with_bth(0xca, write),
                                   with_bth(0xc9, write, 1000), with_bth(0xd1, zeros(8)),
                                   with_bth(0xdd, "00000200" + zeros(20), 1000)};
  for (const int opcode : {0xd8, 0xd9, 0xdc, 0xde})
    packets.push_back(with_bth(opcode, "0020" + zeros(38)));
  for (int type = 2; type <= 14; ++type) {
    const std::string body = fmt::format("{:04x}01{}", type << 11 | type % 7 << 7, zeros(57));
    packets.push_back(type % 2 == 0 ? over_udp(4793, body, type == 2 ? 100 : 0)
                                    : over_ipv4(253, zeros(4) + body));
  }
  return packets;
}

/// Each frame alone, and each with its neighbours.
std::vector<Buffer> seeds_of(const std::vector<std::string>& frames, std::size_t most_bytes) {
  Script script;
  for (const std::string& frame : frames)
    script.push_back({{second + std::ssize(script) * millisecond, from_hex(frame)}, true});
  std::vector<Buffer> seeds;
  for (auto first = script.begin(); first != script.end(); ++first) {
    seeds.push_back(write_script({*first}, most_bytes));
    seeds.push_back(write_script({first, script.end()}, most_bytes));
  }
  return seeds;
}

}  // namespace

std::vector<Buffer> wrapping_seeds(const Captures& /*captures*/, std::size_t most_bytes) {
  const std::string ip = with_bth(0x04, zeros(8));
  const std::string frame = framed(ip);
  const std::string route = "0402040000000000" + zeros(16);
  std::vector<std::string> frames{seed_macs + "8847000640400000c140" + ip,
                                  seed_macs + "88470000c140" + zeros(4) + frame,
                                  seed_macs + "8926000100020800" + ip,
                                  seed_macs + "893f0000000100000800" + ip,
                                  seed_macs + "d28b0001001000000001000000c80800" + ip,
                                  seed_macs + "d28b000100200001000001c80800" + ip,
                                  seed_macs +
                                      fmt::format("86dd60000000{:04x}2b40", 24 + ip.size() / 2) +
                                      zeros(32) + route + ip};
  for (const std::string& tunnel :
       {over_ipv4(4, ip), over_ipv4(143, frame), over_ipv4(137, "0000c140" + ip),
        over_ipv4(47, "2000655800000700" + frame), over_udp(4754, "00000800" + ip),
        over_udp(4790, "0c00000100000700" + ip), over_udp(6635, "0000c140" + ip),
        over_udp(6081, "0100655800000700ffff0100" + frame),
        over_udp(37008, "010000010028040000000101" + frame)})
    frames.push_back(framed(tunnel));
  return seeds_of(frames, most_bytes);
}

std::vector<Buffer> multipath_seeds(const Captures& /*captures*/, std::size_t most_bytes) {
  std::vector<std::string> frames = counted_packets();
  for (std::string& frame : frames) frame = framed(frame);
  return seeds_of(frames, most_bytes);
}

std::vector<Buffer> sflow_seeds(const Captures& /*captures*/, std::size_t most_bytes) {
  std::vector<std::string> packets = counted_packets();
  packets.insert(packets.begin(), {with_bth(0x04, zeros(8)), with_bth(0x11, "60" + zeros(7))});
  std::vector<std::string> frames;
  for (const std::string& ip : packets) {
    const std::size_t number = frames.size();
    const std::string header =
        tagged_run(1, fmt::format("0000000b0000044e00000004{:08x}{}", ip.size() / 2, ip));
    const std::string ports = "0000000100000002";
    const std::string samples[] = {
        tagged_run(1, "000000010000000100000064" + zeros(8) + ports + "00000001" + header),
        tagged_run(3, zeros(8) + "0000000100000064" + zeros(8) + zeros(4) + "00000001" +
                          "0000000100000103" + "00000001" + header),
        tagged_run(5,
                   zeros(16) + ports + "0000010300000002" + header + tagged_run(1036, "00000003"))};
    const std::string counters = tagged_run(
        2, "000000010000000200000003" +
               tagged_run(11, fmt::format("{0:08x}{0:08x}ffffffff{0:08x}{0:08x}", number)) +
               tagged_run(1005, "0000000365746800") + tagged_run(2000, "000000046c656166"));
    frames.push_back(framed(
        over_udp(6343, fmt::format("00000005000000010a0000c{:x}00000000{:08x}0000000000000002{}{}",
                                   number % 2, number, samples[number % 3], counters))));
  }
  return seeds_of(frames, most_bytes);
}

}  // namespace rdmascope::test::fuzz
