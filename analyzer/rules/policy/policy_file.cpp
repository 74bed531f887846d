// From the bytes of a policy or a hosts file to its text.
#include <fmt/format.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "base/utf16.h"
#include "rules/policy/policy.h"

namespace rdmascope {
namespace {

constexpr std::size_t largest_policy = 16U << 20;

std::string from_utf16(const std::string& bytes, const std::string& name) {
  std::string text;
  const std::size_t taken = Utf16Decoder{}.append(
      {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()}, text);
  if (taken != bytes.size()) {
    throw InputError{
        fmt::format("{}: broken UTF-16 at byte {}; save the file as UTF-8", name, taken)};
  }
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
