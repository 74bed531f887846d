// Verdicts that management traffic adds to rules of other domains.
#pragma once

#include "rules/rule.h"

namespace rdmascope {

/// Findings for `pkey-mismatch`, from bad-P_Key traps.
void judge_pkey_traps(const Facts& facts, Verdicts& out);

}  // namespace rdmascope
