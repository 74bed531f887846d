#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "wire/field.h"

namespace rdmascope {

/// Bytes of the frame. Empty for a computed value, or one put together from earlier frames.
struct Extent {
  std::uint32_t offset = 0;
  std::uint32_t length = 0;
};

/// Trivially destructible, so the plugin can draw it where epan may longjmp.
struct FieldValue {
  const Field* field;
  /// 0 for a protocol; a heading's fields follow it, one deeper.
  std::uint8_t depth;
  Extent extent;
  /// Numbers, flags and frames; nanoseconds for Display::seconds.
  std::uint64_t number;
  /// Text, bytes and GIDs. They last until the list is cleared.
  Bytes bytes;
};

/// The fields of one frame, in the order of its protocol tree.
class FieldList {
 public:
  void clear();
  std::span<const FieldValue> values() const { return values_; }

  void open(const Field& heading, Extent extent = {});
  void close() { --depth_; }
  void add(const Field& field, std::uint64_t number = 1, Extent extent = {});
  /// Keeps a copy of `text`, which should be printable.
  void add_text(const Field& field, std::string text, Extent extent = {});
  /// Reads `field` from a header, if the capture has that much of it. `offset` is the header's
  /// place in the frame; a header reassembled from several frames has none.
  void add_from(const Field& field, Bytes header, std::uint32_t offset) {
    add_from(field, field.bits, header, offset);
  }
  /// The same for a header that has the field at other bits.
  void add_from(const Field& field, Bits bits, Bytes header, std::uint32_t offset);
  /// Opens the layout's heading and reads all its fields. The caller may add more, and closes it.
  void open_header(const Layout& layout, Bytes header, std::uint32_t offset);
  void add_header(const Layout& layout, Bytes header, std::uint32_t offset) {
    open_header(layout, header, offset);
    close();
  }

  static constexpr std::uint32_t no_offset = ~0U;

 private:
  std::vector<FieldValue> values_;
  std::deque<std::string> texts_;
  std::uint8_t depth_ = 0;
};

/// Every field that a protocol can put in a list, headings too. Each name occurs once.
class FieldCatalog {
 public:
  void add(const Field& field);
  void add(const Layout& layout);
  std::span<const Field* const> fields() const { return fields_; }

 private:
  std::vector<const Field*> fields_;
};

}  // namespace rdmascope
