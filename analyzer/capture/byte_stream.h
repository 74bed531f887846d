#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "capture/capture_info.h"

namespace rdmascope {

/// Thrown inside this folder where reading cannot go on. It leaves the folder as a ReadProblem, or
/// as an InputError if it comes before the first frame.
class ReadFault : public std::runtime_error {
 public:
  explicit ReadFault(const std::string& cause, ReadProblem::Kind kind = ReadProblem::Kind::damaged)
      : std::runtime_error{cause}, kind_{kind} {}
  ReadProblem::Kind kind() const { return kind_; }

 private:
  ReadProblem::Kind kind_;
};

/// The bytes of a file, of a pipe, or of what either decompresses to.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  /// Waits for at least one byte, but not for more; 0 at the end. Throws ReadFault.
  virtual std::size_t read(std::span<std::uint8_t> into) = 0;
  virtual std::optional<double> progress() const = 0;
  /// Whether the end came from a stop request.
  virtual bool interrupted() const = 0;

  // These three are for a regular file.
  /// Where the next read() starts; nothing for any other stream.
  virtual std::optional<std::uint64_t> position() const { return std::nullopt; }
  /// Any thread may call it. It gives 0 for any failure, and leaves that for read() to tell.
  virtual std::size_t read_at(std::uint64_t /*position*/, std::span<std::uint8_t> /*into*/) const {
    return 0;
  }
  virtual void skip(std::size_t /*count*/) {}

  /// Appends to `bytes` until it holds `count`, or the stream ends.
  void read_up_to(std::size_t count, std::vector<std::uint8_t>& bytes);
};

/// Opens a file, or standard input for "-". Throws InputError.
std::unique_ptr<ByteStream> open_bytes(const std::string& path);

/// Whether opening `path` again gives the same bytes again, which a pipe does not.
bool can_reopen(const std::string& path);

/// What messages call an input: its path made printable, or "standard input".
std::string input_name(const std::string& path);

}  // namespace rdmascope
