#include "track/rc/copy_filter.h"

#include <algorithm>

namespace rdmascope {

void CopyFilter::grow() {
  const std::uint32_t count = buckets_.capacity();
  buckets_.grow_to(std::max(4 * count, 4U), [&](std::span<Bucket> larger) {
    for (std::uint32_t index = 0; index < count; ++index) {
      for (const Entry& entry : {buckets_[index].older, buckets_[index].newer}) {
        if (entry.frame == 0) continue;
        Bucket& bucket = larger[entry.signature & (larger.size() - 1)];
        bucket = {entry, bucket.newer};
      }
    }
  });
}

}  // namespace rdmascope
