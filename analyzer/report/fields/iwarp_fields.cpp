#include "report/fields/describe.h"

namespace rdmascope {

void describe_iwarp(const Packet&, const Hindsight&, FieldList&) {}
void catalog_iwarp(FieldCatalog&) {}

}  // namespace rdmascope
