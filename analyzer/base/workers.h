#pragma once

#include <cstddef>
#include <functional>

namespace rdmascope {

/// Threads that can be borrowed for a moment. The caller's own is one of them.
class Workers {
 public:
  virtual ~Workers() = default;

  /// Calls `task` once with each number below `count`, in any order and perhaps at once. Returns
  /// when all calls have, and throws what any of them threw.
  virtual void for_each(std::size_t count, const std::function<void(std::size_t)>& task) = 0;
};

}  // namespace rdmascope
