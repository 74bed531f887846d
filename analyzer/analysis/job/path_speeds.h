// Finds the paths on which data takes longer than like data elsewhere in the job.
#pragma once

#include <map>
#include <vector>

#include "analysis/job/flights.h"

namespace rdmascope::job {

/// All that went from one NIC to another.
struct Path {
  struct Sum {
    double service = 0;
    double count = 0;
    /// The time of the quickest, undivided. An ACK may be given to the wrong QP, so one in twenty
    /// is passed over.
    double best = 0;
    double median = 0;
    /// From the first packet to the last, of the quickest. Unlike the others it has no latency.
    double spread = 0;
  };
  MemberId from = 0;
  MemberId to = 0;
  Vantage vantage = Vantage::receiver;
  std::size_t resent = 0;
  std::map<int, Sum> by_size;
  const Flight* worst = nullptr;
  Span span;
  Nanos least_tail = latest_time;
  // Of the sizes that other paths carry too.
  Sum own;
  double expected = 0;
  bool slow = false;
  /// Its transfers' packets come further apart than others do, which no latency explains.
  bool drawn_out = false;
  /// Slower than its like, but by too little to go by alone.
  bool sluggish = false;
  /// Its quickest transfers against those elsewhere.
  double best_ratio = 1;
  /// Even its quickest transfers took very long.
  bool delayed = false;
};

/// The paths that can be compared with others, the slow ones marked. They point into `flights`.
std::vector<Path> judge_paths(const Job& job, const std::vector<Flight>& flights, Nanos round_trip);

}  // namespace rdmascope::job
