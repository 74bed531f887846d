#pragma once

#include <cstddef>
#include <vector>

namespace rdmascope {

/// The last `capacity` values. It takes memory only as it fills.
template <typename T, std::size_t capacity>
class Recent {
 public:
  void add(const T& value) {
    if (count_ < capacity) {
      values_.push_back(value);
    } else {
      values_[count_ % capacity] = value;
    }
    ++count_;
  }

  /// The newest value that matches, or null.
  template <typename Test>
  const T* newest(Test matches) const {
    for (std::size_t age = 1; age <= values_.size(); ++age) {
      const T& value = values_[(count_ - age) % capacity];
      if (matches(value)) return &value;
    }
    return nullptr;
  }

 private:
  std::vector<T> values_;
  std::size_t count_ = 0;
};

}  // namespace rdmascope
