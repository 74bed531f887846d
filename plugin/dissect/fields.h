// The analyzer's field catalog, registered with epan.
#pragma once

#include <span>
#include <string_view>

#include "dissect/field_list.h"

namespace rdmascope::plugin {

struct RegisteredField {
  int id = -1;
  /// The id of a heading's subtree.
  int subtree = -1;
  /// epan takes a masked field's value in its place among the header's bits.
  unsigned shift = 0;
  /// Has more than 32 bits, for which epan has calls of its own.
  bool wide = false;
  /// Comes from following the stream, so it is left out when analysis is off.
  bool analysis = false;
};

void register_fields(int protocol);
/// Every field that describe() can give is registered.
const RegisteredField& registered(const Field& field);

/// The first occurrence of a field, or null.
const FieldValue* find_value(std::span<const FieldValue> values, const Field& field);

}  // namespace rdmascope::plugin
