#include "dissect/field_list.h"

#include <algorithm>

#include "base/text.h"

namespace rdmascope {

void FieldList::clear() {
  values_.clear();
  if (!texts_.empty()) texts_.clear();
  depth_ = 0;
}

void FieldList::open(const Field& heading, Extent extent) {
  add(heading, 1, extent);
  ++depth_;
}

void FieldList::add(const Field& field, std::uint64_t number, Extent extent) {
  values_.push_back({&field, depth_, extent, number, {}});
}

void FieldList::add_text(const Field& field, std::string text, Extent extent) {
  const std::string& kept = texts_.emplace_back(std::move(text));
  const Bytes bytes{reinterpret_cast<const std::uint8_t*>(kept.data()), kept.size()};
  values_.push_back({&field, depth_, extent, 0, bytes});
}

void FieldList::add_from(const Field& field, Bits bits, Bytes header, std::uint32_t offset) {
  const unsigned first = bits.first_byte();
  const unsigned length = bits.byte_count();
  if (first + length > header.size()) return;
  const Extent extent = offset == no_offset ? Extent{} : Extent{offset + first, length};
  const Bytes bytes = header.subspan(first, length);
  if (field.display == Display::text) {
    add_text(field, printable(std::string(bytes.begin(), std::find(bytes.begin(), bytes.end(), 0))),
             extent);
  } else if (field.display == Display::gid || field.display == Display::bytes) {
    values_.push_back({&field, depth_, extent, 0, bytes});
  } else {
    add(field, read_bits(header.data(), bits), extent);
  }
}

void FieldList::open_header(const Layout& layout, Bytes header, std::uint32_t offset) {
  const auto length = static_cast<std::uint32_t>(std::min<std::size_t>(layout.size, header.size()));
  open(layout.heading, offset == no_offset ? Extent{} : Extent{offset, length});
  for (const Field* field : layout.fields) add_from(*field, header, offset);
}

void FieldCatalog::add(const Field& field) {
  if (std::find(fields_.begin(), fields_.end(), &field) == fields_.end()) fields_.push_back(&field);
}

void FieldCatalog::add(const Layout& layout) {
  add(layout.heading);
  for (const Field* field : layout.fields) add(*field);
}

}  // namespace rdmascope
