#include "dissect/summary.h"

namespace rdmascope::plugin {

void summarise_iwarp(Session&, Summary& summary) { summary.protocol = "iWARP"; }
void summarise_flow_control(Session&, Summary&) {}

}  // namespace rdmascope::plugin
