#include "memory_limit.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "capture/byte_stream.h"
#include "options/sizes.h"

namespace rdmascope {
namespace {

/// Verdicts differ in size with the protocol, so the kernel's count is truer than a sum of our own.
std::uint64_t resident_bytes() {
  std::uint64_t mapped_pages = 0;
  std::uint64_t resident_pages = 0;
  std::ifstream{"/proc/self/statm"} >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

Option MemoryLimit::option() {
  return {"max-memory", "SIZE",
          "Give up on a capture whose verdicts need more memory than this. The default is 4G."};
}

MemoryLimit::MemoryLimit(const Arguments& arguments, std::string path)
    : path_{std::move(path)},
      most_bytes_{size_option("max-memory", arguments.text("max-memory", "4G"))} {}

void MemoryLimit::check(std::uint64_t frames) const {
  if (resident_bytes() <= most_bytes_) return;
  throw InputError{
      fmt::format("{}: the verdicts on its first {} already need more than {} of memory; raise "
                  "--max-memory, or take a part of the capture with 'rdmascope convert --until'",
                  input_name(path_), counted(frames, "frame"), human_bytes(most_bytes_))};
}

}  // namespace rdmascope
