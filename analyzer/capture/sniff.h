#pragma once

#include <cstdint>
#include <string>

namespace rdmascope {

enum class Content : std::uint8_t {
  /// In any format that we know, whether or not we read it; or an archive that shows one.
  capture,
  /// An archive, a file that is compressed in a way that we cannot open, or an unreadable one.
  unseen,
  other,
};

/// What a regular file holds, by its first bytes, and through any compression that we read.
Content sniff_content(const std::string& path);

}  // namespace rdmascope
