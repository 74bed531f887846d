#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#include "base/prefetch.h"

namespace rdmascope {

/// A block that starts on a cache line. Aligned `new` would do, but glibc cannot reuse such blocks
/// once small ones lie between them, and a folder of captures then takes five times the memory.
inline void* allocate_lines(std::size_t size) {
  auto* block = static_cast<std::uint8_t*>(operator new(size + cache_line));
  const std::size_t skipped = cache_line - reinterpret_cast<std::uintptr_t>(block) % cache_line;
  block[skipped - 1] = static_cast<std::uint8_t>(skipped);
  return block + skipped;
}

inline void free_lines(void* start) {
  auto* bytes = static_cast<std::uint8_t*>(start);
  operator delete(bytes - bytes[-1]);
}

/// An allocator of such blocks.
template <typename T>
struct CacheAligned {
  using value_type = T;

  CacheAligned() = default;
  template <typename Other>
  explicit CacheAligned(const CacheAligned<Other>&) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_lines(count * sizeof(T))); }
  void deallocate(T* block, std::size_t) { free_lines(block); }
  friend bool operator==(CacheAligned, CacheAligned) = default;
};

}  // namespace rdmascope
