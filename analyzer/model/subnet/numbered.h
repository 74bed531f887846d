#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace rdmascope {

/// A map by port number whose lookup is one step: every SMP follows its route port by port, and in
/// a large subnet each step down a tree would miss the cache. References to its values last.
template <typename Value>
class Numbered {
 public:
  Numbered() = default;
  Numbered(Numbered&&) noexcept = default;
  Numbered& operator=(Numbered&&) noexcept = default;
  Numbered(const Numbered&) = delete;
  Numbered& operator=(const Numbered&) = delete;

  /// Null if absent.
  const Value* find(std::uint8_t number) const {
    return number < index_.size() ? index_[number] : nullptr;
  }
  /// Adds it if absent.
  Value& operator[](std::uint8_t number) {
    if (number >= index_.size()) index_.resize(number + 1);
    if (index_[number] == nullptr) index_[number] = &values_[number];
    return *index_[number];
  }

  bool empty() const { return values_.empty(); }
  std::size_t size() const { return values_.size(); }
  /// The highest number, of one that is not empty.
  std::uint8_t highest() const { return index_.size() - 1; }
  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

 private:
  std::map<std::uint8_t, Value> values_;
  std::vector<Value*> index_;
};

}  // namespace rdmascope
