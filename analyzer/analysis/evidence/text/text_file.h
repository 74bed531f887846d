// Text files as they arrive: compressed or not, in UTF-8 or UTF-16, with lines of any length.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "capture/byte_stream.h"

namespace rdmascope::evidence {

/// A longer line is handed on in pieces, which all have its number.
inline constexpr std::size_t longest_line = 1U << 20;

struct LinesRead {
  std::uint64_t lines = 0;
  std::uint64_t long_lines = 0;
  /// Why reading stopped early; empty if it did not.
  std::string damage;
};

using LineVisitor = std::function<void(std::string_view line, std::uint64_t number)>;

/// Visits each line, without its newline, in constant memory. `name` stands for the file in
/// messages. Throws InputError for a file that is not text.
LinesRead read_lines(std::unique_ptr<ByteStream> bytes, const std::string& name,
                     const LineVisitor& visit);

/// The whole text. Throws InputError if it is damaged or longer than `most_bytes`.
std::string read_text(std::unique_ptr<ByteStream> bytes, const std::string& name,
                      std::size_t most_bytes);

}  // namespace rdmascope::evidence
