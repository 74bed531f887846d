#include "base/arena.h"

#include <sys/mman.h>

#include <algorithm>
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

/// Regions double in size between these two.
constexpr std::size_t smallest_region = 4 << 10;
constexpr std::size_t largest_region = 8 << 20;
/// A huge page is resident as a whole, which would bloat a smaller region.
constexpr std::size_t least_mapped = 2 << 20;

/// State that is visited at random would otherwise miss the TLB as often as the cache.
void* map_huge_pages(std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc{};  // NOLINT(performance-no-int-to-ptr)
  madvise(start, size, MADV_HUGEPAGE);
  return start;
}

std::size_t lines_for(std::size_t size) { return (size + cache_line - 1) / cache_line; }

}  // namespace

Arena::~Arena() {
  for (const std::span<std::byte> region : regions_) {
    ASAN_UNPOISON_MEMORY_REGION(region.data(), region.size());
    if (region.size() < least_mapped) {
      free_lines(region.data());
    } else {
      munmap(region.data(), region.size());
    }
  }
}

void Arena::add_region() {
  const std::size_t size =
      regions_.empty() ? smallest_region : std::min(2 * regions_.back().size(), largest_region);
  regions_.reserve(regions_.size() + 1);
  void* start = size < least_mapped ? allocate_lines(size) : map_huge_pages(size);
  fresh_ = regions_.emplace_back(static_cast<std::byte*>(start), size);
}

void* Arena::allocate(std::size_t size) {
  const std::size_t lines = lines_for(size);
  if (lines >= free_.size()) return allocate_lines(size);
  if (free_[lines] == nullptr) {
    if (fresh_.size() < lines * cache_line) add_region();
    return std::exchange(fresh_, fresh_.subspan(lines * cache_line)).data();
  }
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
