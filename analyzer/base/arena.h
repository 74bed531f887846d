#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/prefetch.h"

namespace rdmascope {

/// Memory in whole cache lines. Unlike a standard pool, it puts what is allocated together side by
/// side whatever its size, so that one connection's state mostly shares a page.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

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

  void add_region();

  std::vector<std::span<std::byte>> regions_;
  /// What is left of the last region.
  std::span<std::byte> fresh_;
  /// By size in cache lines. Larger blocks go back to the heap.
  std::array<FreeBlock*, 17> free_{};
};

}  // namespace rdmascope
