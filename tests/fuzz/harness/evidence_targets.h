// The readers of logs and counter files, and the reports that are made from them.
#pragma once

#include "fuzz/harness/targets.h"

namespace rdmascope::test::fuzz {

void run_log(Bytes input);
/// A form feed parts the reading from before and the one from after.
void run_counter_files(Bytes input);

std::vector<Buffer> log_seeds(const Captures& captures, std::size_t most_bytes);
std::vector<Buffer> counter_seeds(const Captures& captures, std::size_t most_bytes);

}  // namespace rdmascope::test::fuzz
