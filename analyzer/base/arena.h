#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <utility>

namespace rdmascope {

/// Ordinary memory, except that large blocks ask for huge pages: state that is visited at random
/// would otherwise miss the TLB as often as the cache.
std::pmr::memory_resource& huge_page_memory();

/// Holds many objects side by side with no header each, and frees their memory all at once.
class Arena : public std::pmr::monotonic_buffer_resource {
 public:
  struct Destroy {
    template <typename T>
    void operator()(T* object) const {
      object->~T();
      forbid(object, sizeof(T));
    }
  };
  /// Must not outlive the arena.
  template <typename T>
  using Owner = std::unique_ptr<T, Destroy>;

  Arena() : monotonic_buffer_resource{&huge_page_memory()} {}

  template <typename T, typename... Arguments>
  Owner<T> make(Arguments&&... arguments) {
    return Owner<T>{new (allocate(sizeof(T), alignof(T))) T(std::forward<Arguments>(arguments)...)};
  }

 private:
  /// Lets AddressSanitizer catch a use after destruction.
  static void forbid(const void* start, std::size_t size);
};

}  // namespace rdmascope
