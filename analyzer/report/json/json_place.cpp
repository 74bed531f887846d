#include "report/json/json_place.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace rdmascope {

JsonPlace JsonPlace::operator[](std::string_view key) const {
  static const Json nothing;
  const Json& members = object();
  const auto found = members.find(key);
  return {found == members.end() ? nothing : *found, fmt::format(".{}", key), this};
}

const JsonPlace& JsonPlace::required() const {
  if (absent()) refuse("is missing");
  return *this;
}

const Json& JsonPlace::object() const {
  static const Json empty = Json::object();
  if (!absent() && !value_->is_object()) refuse("should be an object");
  return absent() ? empty : *value_;
}

std::vector<JsonPlace> JsonPlace::items() const {
  if (!absent() && !value_->is_array()) refuse("should be a list");
  std::vector<JsonPlace> places;
  for (const Json& item : *value_)
    places.push_back({item, fmt::format("[{}]", places.size()), this});
  return places;
}

std::string JsonPlace::raw_text() const {
  if (!absent() && !value_->is_string()) refuse("should be text");
  return absent() ? "" : value_->get<std::string>();
}

std::string JsonPlace::text() const { return printable(raw_text()); }

std::vector<std::string> JsonPlace::texts() const {
  std::vector<std::string> list;
  for (const JsonPlace& item : items()) list.push_back(item.text());
  return list;
}

bool JsonPlace::flag() const {
  if (!absent() && !value_->is_boolean()) refuse("should be true or false");
  return !absent() && value_->get<bool>();
}

std::uint64_t JsonPlace::whole_number(std::uint64_t most) const {
  if (absent()) return 0;
  if (!value_->is_number_unsigned() || value_->get<std::uint64_t>() > most) {
    refuse(fmt::format("should be a whole number from 0 to {}", most));
  }
  return value_->get<std::uint64_t>();
}

Nanos JsonPlace::seconds() const {
  if (absent()) return 0;
  if (!value_->is_number()) refuse("should be a number of seconds");
  // Small enough that a sum of three does not overflow.
  constexpr auto most = static_cast<double>(latest_time) / 2;
  return std::llround(std::clamp(value_->get<double>() * second, -most, most));
}

Address JsonPlace::address() const {
  const auto parsed = Address::parse(required().raw_text());
  if (!parsed) refuse("should be an address");
  return *parsed;
}

std::size_t JsonPlace::choice(std::span<const std::string_view> names) const {
  if (absent()) return 0;
  const auto found = std::find(names.begin(), names.end(), raw_text());
  if (found == names.end()) refuse(fmt::format("should be one of {}", fmt::join(names, ", ")));
  return found - names.begin();
}

void JsonPlace::refuse(std::string_view cause) const {
  std::string place;
  for (const JsonPlace* step = this; step != nullptr; step = step->parent_)
    place.insert(0, step->step_);
  throw InputError{fmt::format("{} {}", place, cause)};
}

}  // namespace rdmascope
