#include "base/utf16.h"

#include <boost/locale/utf.hpp>
#include <cstdint>
#include <iterator>

namespace rdmascope {

std::size_t Utf16Decoder::append(Bytes bytes, std::string& text) {
  namespace utf = boost::locale::utf;
  std::u16string units(bytes.size() / 2, 0);
  if (units.empty()) return 0;
  auto taken = units.begin();
  if (!big_endian_) {
    big_endian_ = bytes[0] == 0xfe;
    ++taken;
  }
  const bool big_endian = *big_endian_;
  for (std::size_t i = 0; i < units.size(); ++i)
    units[i] = big_endian ? load_be16(&bytes[2 * i]) : load_le<std::uint16_t>(&bytes[2 * i]);
  for (auto next = taken; next != units.end(); taken = next) {
    const utf::code_point point = utf::utf_traits<char16_t>::decode(next, units.end());
    if (point == utf::illegal || point == utf::incomplete) break;
    utf::utf_traits<char>::encode(point, std::back_inserter(text));
  }
  return 2 * static_cast<std::size_t>(taken - units.begin());
}

}  // namespace rdmascope
