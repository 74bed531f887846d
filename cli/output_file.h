#pragma once

#include <cstdint>
#include <ostream>
#include <streambuf>
#include <string>
#include <vector>

#include "options/arguments.h"

namespace rdmascope {

/// -o FILE
Option output_option();
/// The operands, and the files that --policy and --baseline name.
std::vector<std::string> input_paths(const Arguments& arguments);

/// For text that is appended to `path`, or "-": throws as an OutputFile would if that is one of
/// `inputs`, or a capture.
void refuse_as_text_output(const std::string& path, const std::vector<std::string>& inputs);

/// A file that appears whole or not at all. Open it before the work, so that a bad name is refused
/// at once. Every failure, in the stream too, throws InputError.
class OutputFile : private std::streambuf {
 public:
  enum class Holds : std::uint8_t { text, capture };

  /// "-" is standard output. Refuses to be any of `inputs`, under whatever name, and to put text in
  /// the place of a capture.
  explicit OutputFile(std::string path, const std::vector<std::string>& inputs = {},
                      Holds holds = Holds::text);
  /// What -o names, or else standard output.
  explicit OutputFile(const Arguments& arguments)
      : OutputFile{arguments.text("output", "-"), input_paths(arguments)} {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() override;

  std::ostream& stream() { return stream_; }
  bool is_standard_output() const { return path_ == "-"; }
  /// The same for two names of one file; empty for a device or a pipe.
  const std::string& destination() const { return destination_; }

  /// Writes out all that is buffered, without yet replacing what was there.
  void finish();
  /// Finishes the file and gives it its name.
  void commit();

 private:
  int_type overflow(int_type character) override;
  int sync() override;
  void open_beside_destination();
  [[noreturn]] void fail() const;

  std::string path_;
  std::string destination_;
  std::string temporary_;
  int descriptor_ = -1;
  std::vector<char> buffer_ = std::vector<char>(1 << 16);
  std::ostream stream_{this};
};

/// Writes to standard output. Throws InputError if that fails.
void print(std::string_view text);

}  // namespace rdmascope
