#include "report/sections/sections.h"

namespace rdmascope {

void add_connection_section(const Facts&, CaptureReport&) {}

}  // namespace rdmascope
