// One libFuzzer program for all targets. RDMASCOPE_FUZZ_TARGET picks one. Without it the program
// takes a folder and some folders of captures, writes each target's seeds, and lists the targets.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "fuzz/harness/script.h"
#include "fuzz/harness/targets.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

namespace fuzz = rdmascope::test::fuzz;
using rdmascope::test::Buffer;

const fuzz::Target* chosen = nullptr;

void write_seeds(const std::filesystem::path& corpora, std::span<char*> folders) {
  fuzz::Captures captures;
  for (const char* folder : folders) {
    const fuzz::Captures found = fuzz::captures_under(folder);
    captures.insert(captures.end(), found.begin(), found.end());
  }
  const char* factor = std::getenv("FUZZ_LONGER");
  for (const fuzz::Target& target : fuzz::targets()) {
    const std::size_t most_bytes = target.most_bytes * (factor == nullptr ? 1 : std::stoul(factor));
    std::filesystem::create_directories(corpora / target.name);
    int count = 0;
    for (const Buffer& seed : target.seeds(captures, most_bytes)) {
      std::ofstream{corpora / target.name / ("seed-" + std::to_string(++count)), std::ios::binary}
          .write(reinterpret_cast<const char*>(seed.data()), seed.size());
    }
    std::cout << target.name << ' ' << most_bytes << '\n';
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const char* name = std::getenv("RDMASCOPE_FUZZ_TARGET");
  for (const fuzz::Target& target : fuzz::targets()) {
    if (name != nullptr && target.name == name) chosen = &target;
  }
  fuzz::sample_late_stages = true;
  if (chosen != nullptr) return 0;
  if (name != nullptr || *argc < 3) {
    std::cerr << "Set RDMASCOPE_FUZZ_TARGET to a target, or give CORPORA and CAPTURE-FOLDERS.\n";
    std::exit(2);
  }
  write_seeds((*argv)[1], {*argv + 2, *argv + *argc});
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->run({data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  if (!chosen->takes_frames) return LLVMFuzzerMutate(data, size, most);
  fuzz::Random random{seed};
  fuzz::Script script = fuzz::read_script({data, size});
  fuzz::mutate_script(script, random, [&](Buffer& bytes) {
    if (bytes.empty() || random() % 2 == 0) return fuzz::mutate_bytes(bytes, random);
    const std::size_t before = bytes.size();
    // Mostly in place, since a frame's own length fields would refuse any other size.
    bytes.resize(before + (random() % 8 == 0 ? 64 : 0));
    bytes.resize(LLVMFuzzerMutate(bytes.data(), before, bytes.size()));
  });
  const Buffer output = fuzz::write_script(script, most);
  std::copy(output.begin(), output.end(), data);
  return output.size();
}
