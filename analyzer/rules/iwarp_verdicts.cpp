#include "rules/iwarp_verdicts.h"

namespace rdmascope {

void judge_mpa_crcs(const Facts&, Verdicts&) {}
void judge_mpa_rejects(const Facts&, Verdicts&) {}
void judge_iwarp_capture_holes(const Facts&, Verdicts&) {}

}  // namespace rdmascope
