#include "analysis/consumers.h"

// A line here adds a consumer: the name of the function that makes it.
#define RDMASCOPE_CONSUMERS(ADD) ADD(make_storage_tracker) ADD(make_job_recorder)

namespace rdmascope {

#define DECLARE_MAKER(make) std::unique_ptr<Consumer> make();
#define LIST_MAKER(make) make,
RDMASCOPE_CONSUMERS(DECLARE_MAKER)

std::vector<MakeConsumer> all_consumers() { return {RDMASCOPE_CONSUMERS(LIST_MAKER)}; }

}  // namespace rdmascope
