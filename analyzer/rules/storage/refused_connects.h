#pragma once

#include "rules/rule.h"

namespace rdmascope::storage {

/// Part of connection-failed: an NVMe-oF target accepts the RDMA connection, and then fails the
/// Connect command.
void judge_refused_connects(const Facts& facts, Verdicts& out);

}  // namespace rdmascope::storage
