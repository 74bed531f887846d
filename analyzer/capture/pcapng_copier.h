#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "capture/byte_stream.h"
#include "capture/frame.h"
#include "capture/pcapng.h"

namespace rdmascope {

/// Copies a pcapng file block by block and changes only some comments, so that what we do not read
/// stays too: names, secrets, flags, custom blocks, byte order and the finest times.
class PcapngCopier {
 public:
  /// Null unless `bytes`, once decompressed, are pcapng. Comments that begin with `replaced` are
  /// left out, and the first section gets `file_comment`.
  static std::unique_ptr<PcapngCopier> open(std::unique_ptr<ByteStream> bytes, std::ostream& out,
                                            std::string replaced, std::string file_comment);

  /// Copies up to and including the next packet, which a parser of the same file gave as `frame`.
  /// Throws ReadFault if the file no longer holds it.
  void copy_through(const Frame& frame, std::span<const std::string> comments);
  /// Copies the blocks that follow the last packet.
  void copy_rest();

 private:
  PcapngCopier(std::unique_ptr<ByteStream> bytes, std::ostream& out)
      : bytes_{std::move(bytes)}, out_{out} {}

  /// Whether that many bytes of the next block could be read.
  bool has(std::size_t count);
  /// Copies blocks until `block_` is a packet; false if the sound blocks end before one.
  bool reach_packet();
  /// Writes `edited_`, then those of `options` that stay, then the comments, as one block.
  void write_edited(Bytes options, std::span<const std::string> comments);
  template <typename T>
  void put(T value);
  void put_padded(Bytes bytes);
  std::uint32_t word(std::size_t offset) const;

  std::unique_ptr<ByteStream> bytes_;
  std::ostream& out_;
  std::string replaced_;
  std::vector<std::string> file_comments_;

  std::vector<std::uint8_t> buffer_;
  /// Where the next block starts in `buffer_`.
  std::size_t next_ = 0;
  Bytes block_;
  bool swapped_ = false;
  /// The latest timestamp on the section's first interface, as its two words.
  std::uint32_t last_ticks_[2] = {};
  std::vector<std::uint8_t> edited_;
};

}  // namespace rdmascope
