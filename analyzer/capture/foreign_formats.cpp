#include "capture/foreign_formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <string_view>

#include "base/text.h"

namespace rdmascope {
namespace {

using namespace std::string_view_literals;

struct ForeignFormat {
  std::string_view magic;
  std::string_view name;
  /// What unpacks it to standard output; empty for a capture format that editcap reads.
  std::string_view unpacker;
  std::size_t magic_offset = 0;
};

constexpr ForeignFormat foreign_formats[] = {
    {"snoop\0\0\0"sv, "a snoop capture"},
    {"GMBU", "a Network Monitor capture"},
    {"RTSS", "a Network Monitor capture"},
    {"XCP\0"sv, "a NetXRay or Sniffer capture"},
    {"TRSNIFF data", "a Sniffer capture"},
    {"\x7fver", "an OmniPeek capture"},
    {"iptrace ", "an AIX iptrace capture"},
    {"ObserverPktBuffer", "an Observer capture"},
    {"\5VNF", "a Visual Networks capture"},
    {"\xac\x01\x00\x1c"sv, "an Ixia capture"},
    {"\xab\x01\x00\x1c"sv, "an Ixia capture"},
    {"\x5d\0\0"sv, "compressed with lzma", "xz -dc"},
    {"LZIP", "compressed with lzip", "lzip -dc"},
    {"\x89LZO", "compressed with lzop", "lzop -dc"},
    {"\x1f\x9d", "compressed with compress", "gzip -dc"},
    {"\x02\x21\x4c\x18", "in lz4's legacy format", "lz4 -dc"},
    {"PK\3\4", "a zip archive", "unzip -p"},
    {"7z\xbc\xaf", "a 7-Zip archive", "7z e -so"},
    {"ustar", "a tar archive", "tar -xOf", 257},
};

std::string shell_word(const std::string& path) {
  if (path == "-") return "FILE";
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || "/._-+,@"sv.find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::all_of(path.begin(), path.end(), is_plain)) return path;
  std::string word = "'";
  for (const char c : printable(path)) word += c == '\'' ? "'\\''"sv : std::string_view{&c, 1};
  return word + "'";
}

bool looks_like_text(std::string_view head) {
  return std::all_of(head.begin(), head.end(), [](unsigned char c) {
    return c >= 0x20 || std::isspace(c) != 0 || c == 0x1b;
  });
}

const ForeignFormat* foreign_format_of(std::string_view head) {
  for (const ForeignFormat& format : foreign_formats) {
    if (head.substr(std::min(format.magic_offset, head.size())).starts_with(format.magic))
      return &format;
  }
  return nullptr;
}

}  // namespace

Content foreign_content(Bytes head) {
  const std::string_view text{reinterpret_cast<const char*>(head.data()), head.size()};
  const ForeignFormat* format = foreign_format_of(text);
  if (format == nullptr || looks_like_text(text)) return Content::other;
  // Tar and zip archives begin with the name of their first member.
  const bool names_capture = text.find(".pcap") != std::string_view::npos;
  return format->unpacker.empty() || names_capture ? Content::capture : Content::unseen;
}

std::string explain_foreign_format(Bytes head, const std::string& path) {
  const std::string_view text{reinterpret_cast<const char*>(head.data()), head.size()};
  const std::string file = shell_word(path);
  const std::string editcap = fmt::format("editcap -F pcapng {} converted.pcapng", file);
  if (const ForeignFormat* format = foreign_format_of(text)) {
    if (format->unpacker.empty()) {
      return fmt::format("this is {}; convert it with: {}", format->name, editcap);
    }
    return fmt::format("this is {}; unpack it, or read it with: {} {} | rdmascope -", format->name,
                       format->unpacker, file);
  }
  if (text.starts_with("version https://git-lfs")) {
    return "this is a Git LFS pointer, not a capture; fetch the capture with: git lfs pull";
  }
  if (text.starts_with("\xff\xfe")) {
    return "this is UTF-16 text, not a capture; PowerShell's > does that to binary output, so "
           "write the capture with -w FILE";
  }
  if (text.starts_with("\r\n\r\r\r\n") || text.starts_with("\n\r\nl") ||
      text.starts_with("\n\n\n\n")) {
    if (!looks_like_text(text))
      return "a text-mode transfer has damaged this file; copy it again as binary";
  }
  if (looks_like_text(text)) {
    return fmt::format(
        "this is text, not a pcap or pcapng capture; record with `tcpdump -w FILE`, or convert a "
        "hex dump with: text2pcap {} converted.pcapng",
        file);
  }
  return fmt::format(
      "this is not a pcap, pcapng or ERF capture; if Wireshark opens it, convert it with: {}",
      editcap);
}

}  // namespace rdmascope
