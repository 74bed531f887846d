#pragma once

#include <cstddef>
#include <new>

#include "base/prefetch.h"

namespace rdmascope {

/// An allocator whose blocks start on a cache line.
template <typename T>
struct CacheAligned {
  using value_type = T;

  CacheAligned() = default;
  template <typename Other>
  explicit CacheAligned(const CacheAligned<Other>&) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(operator new (count * sizeof(T), std::align_val_t{cache_line}));
  }
  void deallocate(T* block, std::size_t) { operator delete (block, std::align_val_t{cache_line}); }
  friend bool operator==(CacheAligned, CacheAligned) = default;
};

}  // namespace rdmascope
