#include "report/sections/sections.h"

namespace rdmascope {

void add_overview(const Facts&, CaptureReport&) {}

}  // namespace rdmascope
