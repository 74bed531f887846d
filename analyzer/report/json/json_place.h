#pragma once

#include <algorithm>
#include <concepts>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/report.h"

namespace rdmascope {

/// A value in untrusted JSON that knows where it is, so that a wrong one throws an InputError that
/// says so. An absent or null value reads as zero or empty. It must not outlive its parent.
class JsonPlace {
 public:
  JsonPlace(const Json& value, std::string name) : value_{&value}, step_{std::move(name)} {}

  JsonPlace operator[](std::string_view key) const;
  /// Throws if the value is absent.
  const JsonPlace& required() const;
  bool absent() const { return value_->is_null(); }
  const Json& json() const { return *value_; }
  std::vector<JsonPlace> items() const;
  /// An empty one if the value is absent.
  const Json& object() const;

  std::string raw_text() const;
  /// Made printable.
  std::string text() const;
  std::vector<std::string> texts() const;
  bool flag() const;
  Nanos seconds() const;
  Address address() const;
  /// The index of the value among `names`; 0 if it is absent.
  std::size_t choice(std::span<const std::string_view> names) const;

  template <std::unsigned_integral Number>
  Number number(Number most = std::numeric_limits<Number>::max()) const {
    return static_cast<Number>(whole_number(most));
  }

  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  JsonPlace(const Json& value, std::string step, const JsonPlace* parent)
      : value_{&value}, step_{std::move(step)}, parent_{parent} {}

  std::uint64_t whole_number(std::uint64_t most) const;

  const Json* value_;
  std::string step_;
  const JsonPlace* parent_ = nullptr;
};

}  // namespace rdmascope
