#pragma once

#include <cstddef>

namespace rdmascope {

inline constexpr std::size_t cache_line = 64;

/// Starts to bring `size` bytes, from `skip` bytes past `start`, into the cache. Any address will
/// do, null too.
template <std::size_t size = 1>
void prefetch(const void* start, std::size_t skip = 0) {
  // An integer, since arithmetic on a null pointer is undefined.
  const std::size_t address = reinterpret_cast<std::size_t>(start) + skip;
  // When it is busy, AMD's first level drops a third of its fetches. The second takes them all.
  constexpr int second_level = 2;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, second_level);
  // GCC deletes a function that does nothing but prefetch.
  asm volatile("");
  if constexpr (size > cache_line) prefetch<size - cache_line>(start, skip + cache_line);
}

/// The same, for memory that is about to be overwritten and that another core may hold.
template <std::size_t size>
void prefetch_to_write(const void* start) {
#pragma GCC unroll 16
  for (std::size_t offset = 0; offset < size; offset += cache_line) {
    const char* address = static_cast<const char*>(start) + offset;
#ifdef __x86_64__
    // The builtin gives this only under -mprfchw, though processors without it ignore it.
    asm volatile("prefetchw %0" : : "m"(*address));
#else
    __builtin_prefetch(address, 1);
#endif
  }
}

/// For an object that is smaller than a cache line, but may lie across two.
template <typename T>
void prefetch_object(const T* object) {
  static_assert(sizeof(T) <= cache_line);
  prefetch(object);
  prefetch(object, sizeof(T) - 1);
}

}  // namespace rdmascope
