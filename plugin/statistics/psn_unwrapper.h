#pragma once

#include <cstdint>
#include <utility>

#include "wire/infiniband/psn.h"

namespace rdmascope::plugin {

/// Puts one stream's PSNs on a line. The engine's relative PSN will not do in a single pass, where
/// a packet that jumps ahead may get its own only later.
class PsnUnwrapper {
 public:
  std::int64_t unwrap(Psn psn) { return position_ += psn - std::exchange(latest_, psn); }

 private:
  Psn latest_;
  std::int64_t position_ = 0;
};

}  // namespace rdmascope::plugin
