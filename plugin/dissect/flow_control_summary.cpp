#include "dissect/summary.h"

namespace rdmascope::plugin {

void summarise_flow_control(Session&, Summary&) {}

}  // namespace rdmascope::plugin
