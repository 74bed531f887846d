#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <memory_resource>
#include <utility>

#include "base/prefetch.h"

namespace rdmascope {

/// Ordinary memory, except that large blocks ask for huge pages: state that is visited at random
/// would otherwise miss the TLB as often as the cache.
std::pmr::memory_resource& huge_page_memory();

/// Memory in whole cache lines. Unlike a standard pool, it puts what is allocated together side by
/// side whatever its size, so that one connection's state mostly shares a page.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  void* allocate(std::size_t size);
  void deallocate(void* block, std::size_t size);

  template <typename T, typename... Arguments>
  T* make(Arguments&&... arguments) {
    return new (allocate(sizeof(T))) T(std::forward<Arguments>(arguments)...);
  }
  template <typename T>
  void destroy(T* object) {
    object->~T();
    deallocate(object, sizeof(T));
  }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  std::pmr::monotonic_buffer_resource fresh_{&huge_page_memory()};
  /// By size in cache lines. Larger blocks go back to the heap.
  std::array<FreeBlock*, 17> free_{};
};

}  // namespace rdmascope
