#pragma once

#include <functional>
#include <memory>

#include "capture/source.h"

namespace rdmascope {

/// The frames of `source` that pass the filter and lie in the time window. Throws InputError if
/// the filter suits none of the interfaces that `source` knows so far.
std::unique_ptr<FrameSource> select_frames(std::unique_ptr<FrameSource> source,
                                           const ReadOptions& options);

/// Throws the InputError for a filter that libpcap rejects.
[[noreturn]] void refuse_filter(const std::string& filter, const std::string& cause);

/// A BPF expression as a test of frames of one link type. Throws InputError.
std::function<bool(const Frame&)> compile_filter(const std::string& filter, LinkType link_type);

}  // namespace rdmascope
