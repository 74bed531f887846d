#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "capture/byte_stream.h"
#include "capture/source.h"

namespace rdmascope {

/// An input that can be read more than once. A pipe is first copied to a nameless file in $TMPDIR.
class Rereadable {
 public:
  /// Throws InputError.
  explicit Rereadable(const std::string& path);

  /// Each source starts at the first frame, and may outlive this object.
  std::unique_ptr<FrameSource> open(const ReadOptions& options = {}) const;
  /// The input as it is stored, from its first byte.
  std::unique_ptr<ByteStream> bytes() const;

 private:
  std::string path_;
  std::shared_ptr<std::FILE> copy_;
  bool interrupted_ = false;
};

}  // namespace rdmascope
