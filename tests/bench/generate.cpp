// Writes the captures that the benchmark reads.
#include <fmt/format.h>

#include <string>
#include <vector>

#include "bench/churn_load.h"
#include "bench/roce_load.h"
#include "support/iwarp_builder.h"
#include "support/ring_job.h"
#include "support/simulated_subnet.h"

namespace rdmascope::test {
namespace {

void write_roce(const std::string& path, const LoadShape& shape) {
  PcapFile file{path, LinkType::ethernet, shape.snap_length};
  RoceLoad load{shape, file};
  load.run();
  // The benchmark checks the report against this, so a fast wrong answer cannot pass.
  fmt::print(stderr, "{}\n", load.resent());
}

/// Writes FOLDER/mirror.pcap, or else a file for each host, whose clocks are a second apart.
void write_job(const std::string& folder, std::uint32_t packets, bool on_each_host) {
  constexpr std::uint32_t snap_length = 160;
  RingJob job{.ranks = 32, .steps = 62, .packets_per_transfer = 32, .mtu = 1024};
  job.collectives = packets / (job.ranks * job.steps * (job.packets_per_transfer + 3)) + 1;
  std::vector<PcapFile> files;
  files.reserve(job.ranks);
  for (int rank = 0; rank < (on_each_host ? job.ranks : 1); ++rank) {
    files.emplace_back(folder + (on_each_host ? fmt::format("/{:02}.pcap", rank) : "/mirror.pcap"),
                       LinkType::ethernet, snap_length);
  }
  job.run([&](Nanos time, const Envelope& hop, const Buffer& frame) {
    if (!on_each_host) return files[0].write(time, frame);
    files[hop.src - 1].write(time + hop.src * second, frame);
    files[hop.dst - 1].write(time + hop.dst * second + microsecond, frame);
  });
}

int generate(const std::vector<std::string>& words) {
  const auto number = [&](std::size_t index) {
    return static_cast<std::uint32_t>(std::stoul(words.at(index)));
  };
  const std::string& kind = words.at(0);
  const std::string& path = words.at(1);
  if (kind == "roce") {
    write_roce(path, {number(2), number(3), number(4), std::stod(words.at(5)),
                      words.size() > 6 ? number(6) : 1, words.size() > 7 ? number(7) : 0});
  } else if (kind == "job") {
    write_job(path, number(2), words.at(3) == "hosts");
  } else if (kind == "churn") {
    // Long enough for the fields of a handshake that tie it to its QPs.
    PcapFile file{path, LinkType::ethernet, 192};
    ChurnLoad{file}.run(number(2));
  } else if (kind == "tcp") {
    write_plain_tcp_capture(path, number(2));
  } else if (kind == "subnet") {
    write_subnet_capture(path, number(2));
  } else if (kind == "iwarp") {
    write_iwarp_capture(path, number(2));
  } else {
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace rdmascope::test

int main(int argc, char** argv) {
  if (argc >= 4) return rdmascope::test::generate({argv + 1, argv + argc});
  fmt::print(
      stderr,
      "usage: bench_generate roce FILE PACKETS CONNECTIONS SNAP_LENGTH LOSS [RUN [PAUSERS]]\n"
      "       bench_generate churn|tcp|iwarp|subnet FILE SIZE\n");
  return 2;
}
