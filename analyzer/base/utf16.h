#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace rdmascope {

/// Reads the UTF-16 that PowerShell's `>` and Notepad's "Unicode" write, which starts with a byte
/// order mark. iconv would load a module for it, and the static program cannot.
class Utf16Decoder {
 public:
  /// Appends UTF-8 to `text`, and returns how many of `bytes` it took. It stops before a character
  /// that is broken, or that `bytes` holds only part of.
  std::size_t append(Bytes bytes, std::string& text);

 private:
  std::optional<bool> big_endian_;
};

}  // namespace rdmascope
