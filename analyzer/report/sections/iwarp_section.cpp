#include "report/sections/sections.h"

namespace rdmascope {

void add_iwarp_section(const Facts&, CaptureReport&) {}

}  // namespace rdmascope
