#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <vector>

namespace rdmascope {

/// Calls `task` with each number below `count`, on up to `threads` threads of which the caller's is
/// one. Returns what each call threw, or null.
std::vector<std::exception_ptr> side_by_side(std::size_t count, std::size_t threads,
                                             const std::function<void(std::size_t)>& task);

}  // namespace rdmascope
