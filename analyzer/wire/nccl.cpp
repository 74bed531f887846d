#include "wire/nccl.h"

#include <algorithm>

namespace rdmascope::nccl {
namespace {

constexpr std::uint32_t most_ranks = 1 << 22;

bool is_user_address(std::uint64_t address) { return address >= 4096 && address >> 57 == 0; }

/// Whether nothing that was captured speaks against this layout.
bool agrees_with(const RecordLayout& layout, Bytes captured, std::uint32_t length) {
  const std::uint32_t count = length / layout.size;
  if (length % layout.size != 0 || count > most_records) return false;
  for (std::size_t position = 0; position < count; ++position) {
    const Bytes record = captured.subspan(std::min(captured.size(), position * layout.size));
    const auto has = [&](std::size_t at, std::size_t size) { return at + size <= record.size(); };
    const auto word = [&](std::size_t at) { return load_le<std::uint32_t>(&record[at]); };
    const auto quad = [&](std::size_t at) { return load_le<std::uint64_t>(&record[at]); };
    if (has(0, 8) && !is_user_address(quad(0))) return false;
    // A size of 64 bits has its upper half where the older layouts have their key.
    if (layout.key_at == 16 && has(12, 4) && word(12) != 0) return false;
    if (has(layout.key_at, 4) && word(layout.key_at) == 0) return false;
    if (has(layout.count_at, 4) && word(layout.count_at) != count) return false;
    if (has(layout.tag_at, 4) && word(layout.tag_at) >= most_ranks) return false;
    if (!has(layout.index_at, 8)) continue;
    const std::uint64_t index = quad(layout.index_at);
    if (index == 0 || index >> 48 != 0) return false;
    if (index != load_le<std::uint64_t>(&captured[layout.index_at])) return false;
  }
  return true;
}

}  // namespace

std::optional<Record> read_record(Bytes captured, const RecordLayout& layout,
                                  std::size_t position) {
  const std::size_t start = position * layout.size;
  if (start + layout.tag_at + 4 > captured.size()) return std::nullopt;
  const std::uint8_t* bytes = &captured[start];
  const bool has_index = start + layout.index_at + 8 <= captured.size();
  return Record{.layout = &layout,
                .buffer = load_le<std::uint64_t>(bytes),
                .size = load_le<std::uint32_t>(bytes + 8),
                .key = load_le<std::uint32_t>(bytes + layout.key_at),
                .tag = load_le<std::uint32_t>(bytes + layout.tag_at),
                .index = has_index ? load_le<std::uint64_t>(bytes + layout.index_at) : 0};
}

std::optional<Record> read_first_record(Bytes captured, std::uint32_t length) {
  if (!could_hold_records(length)) return std::nullopt;
  for (const RecordLayout& layout : record_layouts) {
    if (!agrees_with(layout, captured, length)) continue;
    if (auto record = read_record(captured, layout, 0)) return record;
    return Record{.buffer = captured.size() >= 8 ? load_le<std::uint64_t>(captured.data()) : 0};
  }
  return std::nullopt;
}

}  // namespace rdmascope::nccl
