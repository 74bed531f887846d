#pragma once

#include <cstddef>

namespace rdmascope {

inline constexpr std::size_t cache_line = 64;

/// Starts to bring `size` bytes into the cache. Any address will do, null too.
template <std::size_t size = 1>
void prefetch(const void* start) {
#pragma GCC unroll 8
  for (std::size_t offset = 0; offset < size; offset += cache_line) {
    // An integer, since arithmetic on a null pointer is undefined.
    const std::size_t address = reinterpret_cast<std::size_t>(start) + offset;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address));
  }
  // GCC deletes a function that does nothing but prefetch.
  asm volatile("");
}

}  // namespace rdmascope
