// Looks for some thirty phrases at once, in a time that does not grow with their number.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

namespace rdmascope::evidence {

/// It hashes four bytes at every third place. A phrase of six bytes or more always covers one of
/// those places, and a table says which phrases could begin with, or just before, those bytes.
class PhraseFinder {
 public:
  struct Match {
    std::size_t phrase;
    std::size_t at;
  };

  /// Up to 32 phrases, of at least six bytes each.
  explicit PhraseFinder(std::vector<std::string_view> phrases);

  /// A match that begins at `from` or later.
  std::optional<Match> find(std::string_view text, std::size_t from = 0) const {
    for (std::size_t at = from; at + 4 <= text.size(); at += stride) {
      const std::uint32_t candidates = phrases_by_hash_[hash(text.data() + at)];
      if (candidates == 0) [[likely]]
        continue;
      if (const auto match = verify(text, from, at, candidates)) return match;
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t stride = 3;
  static constexpr unsigned hash_bits = 13;

  static std::size_t hash(const char* bytes) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word * 0x9e3779b1U >> (32 - hash_bits);
  }
  std::optional<Match> verify(std::string_view text, std::size_t from, std::size_t at,
                              std::uint32_t candidates) const;

  std::vector<std::string_view> phrases_;
  std::array<std::uint32_t, 1U << hash_bits> phrases_by_hash_{};
};

}  // namespace rdmascope::evidence
