#include "track/rc/copy_filter.h"

#include <algorithm>

namespace rdmascope {

void CopyFilter::grow() {
  const std::uint32_t count = buckets_.capacity();
  buckets_.grow_to(std::max(2 * count, 1U), [&](std::span<Bucket> larger) {
    for (std::uint32_t index = 0; index < count; ++index) {
      const Bucket& bucket = buckets_[index];
      for (std::size_t age = 0; age < Bucket::width; ++age) {
        const std::size_t place = (bucket.oldest + age) % Bucket::width;
        const Sighting& sighting = bucket.sightings[place];
        if (sighting.frame != 0)
          larger[sighting.home & (larger.size() - 1)].add(bucket.signatures[place], sighting);
      }
    }
  });
}

}  // namespace rdmascope
