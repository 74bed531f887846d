#pragma once

#include <memory>
#include <string_view>

#include "base/bytes.h"
#include "capture/byte_stream.h"

namespace rdmascope {

/// "gzip", "zstd", "lz4", "xz" or "bzip2", by a stream's first four bytes; otherwise empty.
std::string_view compression_of(Bytes head);

/// What `head` followed by `rest` decompresses to. compression_of(head) must not be empty.
std::unique_ptr<ByteStream> decompress(Bytes head, std::unique_ptr<ByteStream> rest);

}  // namespace rdmascope
