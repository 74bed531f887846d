#pragma once

namespace rdmascope {

struct IwarpFacts {};

}  // namespace rdmascope
