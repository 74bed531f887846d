#pragma once

#include <memory>
#include <string>
#include <vector>

#include "capture/source.h"

namespace rdmascope {

/// Several files as one capture, merged by time: the pieces of a rotated capture in any order, a
/// file for each direction, or both. Frames are numbered in the merged order. A file that cannot be
/// read becomes a problem; InputError is for a file that is missing or named twice, and for when
/// none can be read.
std::unique_ptr<FrameSource> open_joined(const std::vector<std::string>& paths,
                                         const ReadOptions& options = {});

}  // namespace rdmascope
