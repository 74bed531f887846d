// Which counters a loss moves depends on how it was repaired: a lost tail draws no NAK, and a NAK
// that is lost never reaches the sender's counter.
#pragma once

#include <vector>

#include "rules/rule.h"

namespace rdmascope {

/// The sender's counters of resends after silence.
std::vector<Counter> timeout_counters(const Address& sender, const Verdicts& out);

/// For requests that were lost on the streams of `finding`, whose hosts are sender and receiver.
std::vector<Counter> loss_counters(const Facts& facts, const Finding& finding, const Verdicts& out);

}  // namespace rdmascope
