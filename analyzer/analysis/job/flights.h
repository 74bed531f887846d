// How long each transfer was on the network.
#pragma once

#include <bit>
#include <vector>

#include "analysis/job/graph.h"

namespace rdmascope::job {

struct Flight {
  Period period;
  /// Its time, divided among the transfers that shared a port with it.
  double service = 0;
  const Link* link = nullptr;
  const Transfer* transfer = nullptr;

  double length() const { return static_cast<double>(period.length()); }
  double spread() const { return static_cast<double>(transfer->data_end - transfer->data.time); }
  /// From the last packet to its ACK.
  Nanos tail() const { return transfer->arrival() - transfer->data_end; }
  int size_class() const { return std::bit_width(transfer->bytes); }
};

/// Data's ACK times the path from the capture point to the receiver, and a call's ACK the rest. The
/// sum is the same wherever the capture was taken, and whatever the clocks' error.
/// Also gives the usual round trip.
std::vector<Flight> flights_on(const Graph& graph, Nanos& round_trip);

}  // namespace rdmascope::job
