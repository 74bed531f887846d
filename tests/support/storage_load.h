// Reads of 4 KiB over NVMe-oF or NFS 3, as a tap beside the initiator sees them.
#pragma once

#include <cstdint>
#include <functional>

#include "support/trace.h"

namespace rdmascope::test {

struct StorageLoad {
  bool nfs = false;
  std::uint64_t commands = 8;
  std::uint32_t queues = 1;
  /// Each queue in turn sends this many commands, and gets their completions.
  std::uint32_t depth = 1;
  /// Less keeps a fuzzer's seeds short.
  std::uint32_t bytes = 4096;
  Wire wire = Wire::roce_v2;

  /// The last command is held this long, ends with this status, and may be a flush or a COMMIT.
  Nanos last_hold = 0;
  std::uint32_t last_status = 0;
  bool last_flushes = false;

  void run(const std::function<void(Nanos, const Buffer&)>& write) const;
  Trace trace() const;
};

}  // namespace rdmascope::test
