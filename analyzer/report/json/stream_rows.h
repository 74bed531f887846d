// Streams as JSON objects and CSV rows, written without a tree: there may be 200,000.
#pragma once

#include <ostream>

#include "model/stream.h"

namespace rdmascope {

/// A JSON array with a stream a line. Times count from `start`.
void write_streams_json(const Streams& streams, Nanos start, std::ostream& out);
void write_streams_csv(const Streams& streams, Nanos start, std::ostream& out);

}  // namespace rdmascope
