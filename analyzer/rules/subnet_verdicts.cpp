#include "rules/subnet_verdicts.h"

namespace rdmascope {

void judge_pkey_traps(const Facts&, Verdicts&) {}

}  // namespace rdmascope
