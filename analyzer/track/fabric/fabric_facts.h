#pragma once

namespace rdmascope {

struct FabricFacts {};

}  // namespace rdmascope
