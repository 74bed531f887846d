// For the commands that keep a verdict on every frame, whose memory grows with the capture.
#pragma once

#include <cstdint>
#include <string>

#include "options/arguments.h"

namespace rdmascope {

class MemoryLimit {
 public:
  /// --max-memory.
  static Option option();

  /// Throws UsageError. `path` is the capture's.
  MemoryLimit(const Arguments& arguments, std::string path);

  /// Throws InputError if the process has outgrown the limit with this many frames.
  void check(std::uint64_t frames) const;

 private:
  std::string path_;
  std::uint64_t most_bytes_;
};

}  // namespace rdmascope
