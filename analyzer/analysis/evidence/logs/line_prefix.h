// Reads what comes before a message: the library's own prefix, and those that launchers and the
// journal put in front of that.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "analysis/evidence/logs/logs.h"

namespace rdmascope::evidence {

/// From NCCL's "gpu01:4744:4765 [0]", UCX's "[gpu01:4744:0:4765]", or else the journal's or pdsh's.
LogAuthor author_in(std::string_view prefix);
/// From torchrun's "[rank3]:", Open MPI's "[1,3]<stdout>:", MPICH's "[3] " or Slurm's "3: ".
std::optional<std::uint32_t> launcher_rank_in(std::string_view prefix);
/// A date and time with its zone, or Unix time. NCCL's and syslog's local times, and the kernel's
/// seconds since boot, cannot be set against a capture's clock.
std::optional<Nanos> trusted_time_in(std::string_view prefix);

}  // namespace rdmascope::evidence
