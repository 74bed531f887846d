#pragma once

namespace rdmascope {

struct PathFacts {};

}  // namespace rdmascope
