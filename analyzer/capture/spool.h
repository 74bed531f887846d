#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "capture/source.h"

namespace rdmascope {

/// An input that can be read more than once. A pipe is first copied to a nameless file in $TMPDIR.
class Rereadable {
 public:
  /// Throws InputError.
  explicit Rereadable(const std::string& path);

  /// Each source starts at the first frame, and may outlive this object.
  std::unique_ptr<FrameSource> open(const ReadOptions& options = {}) const;

 private:
  std::string path_;
  std::shared_ptr<std::FILE> copy_;
  bool interrupted_ = false;
};

}  // namespace rdmascope
