#include "base/arena.h"

#include <sys/mman.h>

#include <new>

#include "base/cache_aligned.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) (static_cast<void>(start), static_cast<void>(size))
#define ASAN_UNPOISON_MEMORY_REGION ASAN_POISON_MEMORY_REGION
#endif

namespace rdmascope {
namespace {

class HugePageMemory final : public std::pmr::memory_resource {
  /// A huge page is resident as a whole, which would bloat a smaller block.
  static constexpr std::size_t least_mapped = 2 << 20;

  void* do_allocate(std::size_t size, std::size_t) override {
    if (size < least_mapped) return allocate_lines(size);
    void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc{};  // NOLINT(performance-no-int-to-ptr)
    madvise(block, size, MADV_HUGEPAGE);
    return block;
  }

  void do_deallocate(void* block, std::size_t size, std::size_t) override {
    ASAN_UNPOISON_MEMORY_REGION(block, size);
    if (size < least_mapped) {
      free_lines(block);
    } else {
      munmap(block, size);
    }
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

std::size_t lines_for(std::size_t size) { return (size + cache_line - 1) / cache_line; }

}  // namespace

std::pmr::memory_resource& huge_page_memory() {
  // Never destroyed: the plugin's session may outlast other statics.
  alignas(HugePageMemory) static std::byte room[sizeof(HugePageMemory)];
  static auto* const memory = new (room) HugePageMemory;
  return *memory;
}

void* Arena::allocate(std::size_t size) {
  const std::size_t lines = lines_for(size);
  if (lines >= free_.size()) return allocate_lines(size);
  if (free_[lines] == nullptr) return fresh_.allocate(lines * cache_line, cache_line);
  ASAN_UNPOISON_MEMORY_REGION(free_[lines], lines * cache_line);
  FreeBlock* block = free_[lines];
  free_[lines] = block->next;
  return block;
}

void Arena::deallocate(void* block, std::size_t size) {
  const std::size_t lines = lines_for(size);
  if (lines >= free_.size()) return free_lines(block);
  free_[lines] = new (block) FreeBlock{free_[lines]};
  ASAN_POISON_MEMORY_REGION(block, lines * cache_line);
}

}  // namespace rdmascope
