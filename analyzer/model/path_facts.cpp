#include "model/path_facts.h"

#include <algorithm>

namespace rdmascope {

void CrossingCounts::add(const CrossingCounts& other) {
  matched += other.matched;
  lost += other.lost;
  missed_by_tap += other.missed_by_tap;
  undetermined += other.undetermined;
  duplicated += other.duplicated;
  corrupted += other.corrupted;
  remarked += other.remarked;
  ce_marked += other.ce_marked;
  ecn_cleared += other.ecn_cleared;
}

Span PathFacts::on_first_clock(Span span, std::size_t point) const {
  for (Moment* moment : {&span.first, &span.last}) {
    moment->time =
        std::clamp<Nanos>(moment->time - points[point].clock_offset.value_or(0), 0, latest_time);
  }
  return span;
}

}  // namespace rdmascope
