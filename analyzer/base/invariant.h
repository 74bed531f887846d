#pragma once

#include <cstdio>
#include <cstdlib>

namespace rdmascope {

#ifdef RDMASCOPE_CHECK_INVARIANTS
inline constexpr bool checks_invariants = true;
#else
inline constexpr bool checks_invariants = false;
#endif

/// For check_invariants() methods, which only test and fuzz builds call.
inline void invariant(bool holds, const char* statement) {
  if (holds) return;
  std::fprintf(stderr, "broken invariant: %s\n", statement);
  std::abort();
}

}  // namespace rdmascope
