// For the benchmark's rows on storage: writes their captures, and analyses one with or without the
// storage tracker, which the program itself cannot leave out.
#include <fmt/format.h>

#include <string>
#include <vector>

#include "analysis/storage/storage_tracker.h"
#include "run/diagnose.h"
#include "run/pipeline.h"
#include "support/storage_load.h"

namespace rdmascope::test {
namespace {

void write_storage(const std::string& path, const std::string& protocol, std::uint64_t commands) {
  const StorageLoad load{.nfs = protocol == "nfs", .commands = commands, .queues = 32, .depth = 32};
  PcapFile file{path, LinkType::ethernet, load.nfs ? 256U : 160U};
  load.run([&](Nanos time, const Buffer& frame) { file.write(time, frame); });
}

/// Prints the number of commands that completed.
void analyse(const std::string& path, bool follows_storage) {
  const RunOptions options;
  EngineOptions engine_options = options.engine_options();
  if (!follows_storage) std::erase(engine_options.consumers, &make_storage_tracker);
  Engine engine{engine_options};
  const CaptureReport report =
      diagnose(path, run_engine(*open_capture(path), engine, options), options.policy);
  std::uint64_t commands = 0;
  for (const Json& pair : report.details.value("storage", Json::array()))
    commands += pair["commands"].get<std::uint64_t>();
  fmt::print("{}\n", commands);
}

}  // namespace
}  // namespace rdmascope::test

int main(int argc, char** argv) {
  const std::vector<std::string> words{argv + 1, argv + argc};
  if (words.size() == 3) {
    rdmascope::test::write_storage(words[1], words[0], std::stoull(words[2]));
  } else if (words.size() == 2) {
    rdmascope::test::analyse(words[1], words[0] == "with");
  } else {
    fmt::print(stderr,
               "usage: bench_storage nvme|nfs FILE COMMANDS\n"
               "       bench_storage with|without FILE\n");
    return 2;
  }
  return 0;
}
