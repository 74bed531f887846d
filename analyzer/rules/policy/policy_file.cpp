// From the bytes of a policy or a hosts file to its text.
#include <fmt/format.h>

#include <boost/locale/utf.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <iterator>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "rules/policy/policy.h"

namespace rdmascope {
namespace {

constexpr std::size_t largest_policy = 16U << 20;

/// PowerShell's `>` and Notepad's "Unicode" write UTF-16. iconv would load a module for it, which
/// the static program cannot.
std::string from_utf16(const std::string& bytes, const std::string& name) {
  namespace utf = boost::locale::utf;
  const auto broken_at = [&](std::size_t byte) {
    return InputError{
        fmt::format("{}: broken UTF-16 at byte {}; save the file as UTF-8", name, byte)};
  };
  const std::size_t high = bytes[0] == '\xfe' ? 0 : 1;
  std::u16string units;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    units += static_cast<char16_t>(static_cast<unsigned char>(bytes[at + high]) << 8 |
                                   static_cast<unsigned char>(bytes[at + 1 - high]));
  }
  std::string text;
  for (auto unit = units.begin() + 1; unit != units.end();) {
    const std::size_t byte = 2 * (unit - units.begin());
    const utf::code_point point = utf::utf_traits<char16_t>::decode(unit, units.end());
    if (point == utf::illegal || point == utf::incomplete) throw broken_at(byte);
    utf::utf_traits<char>::encode(point, std::back_inserter(text));
  }
  if (bytes.size() % 2 != 0) throw broken_at(bytes.size() - 1);
  return text;
}

/// `noun` and `form` are for messages: "policy" and "TOML text".
std::string settings_text(const std::string& path, std::string_view noun, std::string_view form) {
  const std::string name = printable(path);
  const auto unreadable = [&] {
    return InputError{fmt::format("{}: cannot read the {}: {}", name, noun, std::strerror(errno))};
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(path.c_str(), "rb"),
                                                             std::fclose};
  if (!file) throw unreadable();
  std::string bytes;
  char block[16384];
  while (const std::size_t size = std::fread(block, 1, sizeof block, file.get())) {
    bytes.append(block, size);
    if (bytes.size() > largest_policy) {
      throw InputError{
          fmt::format("{}: a {} may be at most 16 MiB; is this a capture?", name, noun)};
    }
  }
  if (std::ferror(file.get()) != 0) throw unreadable();
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    bytes = from_utf16(bytes, name);
  }
  if (bytes.find('\0') != std::string::npos) {
    throw InputError{
        fmt::format("{}: a {} is {} in UTF-8, and this file is binary", name, noun, form)};
  }
  return bytes;
}

}  // namespace

Policy load_policy(const std::string& path) {
  return parse_policy(settings_text(path, "policy", "TOML text"), printable(path));
}

void load_hosts_file(const std::string& path, Policy& policy) {
  parse_hosts_file(settings_text(path, "hosts file", "text"), printable(path), policy);
}

}  // namespace rdmascope
