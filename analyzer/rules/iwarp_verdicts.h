// The iWARP part of rules that also judge InfiniBand and RoCE.
#pragma once

#include "rules/rule.h"

namespace rdmascope {

/// For `bad-crc`.
void judge_mpa_crcs(const Facts& facts, Verdicts& out);
/// For `connection-failed`.
void judge_mpa_rejects(const Facts& facts, Verdicts& out);
/// For `capture-drops`.
void judge_iwarp_capture_holes(const Facts& facts, Verdicts& out);
/// For `capture-duplicates`.
void judge_iwarp_copies(const Facts& facts, Verdicts& out);
/// For `capture-one-way`.
void judge_iwarp_one_way(const Facts& facts, Verdicts& out);
/// For `reordering`.
void judge_iwarp_reordering(const Facts& facts, Verdicts& out);

}  // namespace rdmascope
