#pragma once

#include <string>

#include "base/time.h"
#include "dissect/field_list.h"

namespace rdmascope {

/// Appends {"frame": N, "rdma.bth.psn": 3813148, ...} and a newline. A field that occurs more than
/// once becomes an array.
void append_json_line(FrameNumber frame, const FieldList& list, std::string& out);

}  // namespace rdmascope
