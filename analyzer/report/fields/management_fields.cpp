#include "report/fields/describe.h"

namespace rdmascope {

void describe_management(const Packet&, const Hindsight&, FieldList&) {}
void catalog_management(FieldCatalog&) {}

}  // namespace rdmascope
