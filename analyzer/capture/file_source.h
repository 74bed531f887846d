#pragma once

#include <memory>
#include <string>

#include "capture/byte_stream.h"
#include "capture/source.h"

namespace rdmascope {

/// Reads a capture file from `bytes`, which messages call `path`. Throws as open_capture does.
std::unique_ptr<FrameSource> read_capture(std::unique_ptr<ByteStream> bytes,
                                          const std::string& path);

/// The same for a file held in `bytes`, which must outlive the source. They arrive at most `piece`
/// at a time, as from a pipe.
std::unique_ptr<FrameSource> read_capture(Bytes bytes, std::size_t piece = SIZE_MAX);

}  // namespace rdmascope
