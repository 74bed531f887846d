// From the bytes of a policy or a hosts file to its text.
#include <fmt/format.h>
#include <iconv.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "rules/policy/policy.h"

namespace rdmascope {
namespace {

constexpr std::size_t largest_policy = 16U << 20;

/// PowerShell's `>` and Notepad's "Unicode" write UTF-16.
std::string from_utf16(std::string bytes, const std::string& name) {
  const std::unique_ptr<void, int (*)(iconv_t)> converter{iconv_open("UTF-8", "UTF-16"),
                                                          iconv_close};
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  if (iconv(converter.get(), &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1)) {
    throw InputError{fmt::format("{}: broken UTF-16 at byte {}; save the file as UTF-8", name,
                                 bytes.size() - in_left)};
  }
  text.resize(text.size() - out_left);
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
    bytes = from_utf16(std::move(bytes), name);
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
