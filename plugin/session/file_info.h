#pragma once

#include "capture/capture_info.h"

namespace rdmascope::plugin {

/// What a file says of itself as far as record `last`: link speeds, drop counts and damage, none of
/// which epan passes to a dissector. Empty for a pipe, or a format that only Wireshark reads.
CaptureInfo read_file_info(const char* path, FrameNumber last);

}  // namespace rdmascope::plugin
