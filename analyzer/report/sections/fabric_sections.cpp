#include "report/sections/sections.h"

namespace rdmascope {

void add_fabric_sections(const Facts&, const Policy&, CaptureReport&) {}

}  // namespace rdmascope
