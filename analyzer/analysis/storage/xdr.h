#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace rdmascope::storage {

/// Reads XDR (RFC 4506) from bytes that may end anywhere. Past their end it gives zeros.
class XdrReader {
 public:
  explicit XdrReader(Bytes bytes) : rest_{bytes} {}

  /// Whether all that has been read so far was there.
  bool ok() const { return ok_; }

  std::uint32_t word() {
    const std::uint8_t* start = rest_.data();
    skip(4);
    return ok_ ? load_be32(start) : 0;
  }
  std::uint64_t hyper() {
    const std::uint64_t high = word();
    return high << 32 | word();
  }
  void skip(std::uint64_t bytes) {
    ok_ = ok_ && bytes <= rest_.size();
    rest_ = ok_ ? rest_.subspan(bytes) : Bytes{};
  }
  /// Counted bytes, padded to a word.
  void skip_opaque() { skip((std::uint64_t{word()} + 3) / 4 * 4); }
  void skip_words() { skip(std::uint64_t{word()} * 4); }

 private:
  Bytes rest_;
  bool ok_ = true;
};

}  // namespace rdmascope::storage
