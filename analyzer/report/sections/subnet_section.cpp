#include "report/sections/sections.h"

namespace rdmascope {

void add_subnet_section(const Facts&, CaptureReport&) {}

}  // namespace rdmascope
