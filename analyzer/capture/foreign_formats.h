#pragma once

#include <string>

#include "base/bytes.h"
#include "capture/sniff.h"

namespace rdmascope {

/// Says what a file that we cannot read is, judged by its first bytes, and which command turns it
/// into one that we can.
std::string explain_foreign_format(Bytes head, const std::string& path);

/// What a file that we cannot read holds, judged by its first bytes.
Content foreign_content(Bytes head);

}  // namespace rdmascope
