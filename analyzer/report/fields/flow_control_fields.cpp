#include "report/fields/describe.h"

namespace rdmascope {

void describe_flow_control(const Packet&, const Hindsight&, FieldList&) {}
void catalog_flow_control(FieldCatalog&) {}

}  // namespace rdmascope
