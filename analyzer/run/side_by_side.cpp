#include "run/side_by_side.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>

namespace rdmascope {

std::vector<std::exception_ptr> side_by_side(std::size_t count, std::size_t threads,
                                             const std::function<void(std::size_t)>& task) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };
  std::vector<std::jthread> helpers;
  helpers.reserve(std::min(threads, count));
  try {
    while (helpers.size() + 1 < std::min(threads, count)) helpers.emplace_back(work);
  } catch (const std::system_error&) {
    // The threads that did start share the work.
  }
  work();
  helpers.clear();
  return failures;
}

}  // namespace rdmascope
