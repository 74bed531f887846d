#include "analysis/job/flights.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/job/quantile.h"

namespace rdmascope::job {
namespace {

void share_port(const std::vector<Flight*>& flights) {
  std::vector<std::tuple<Nanos, bool, std::uint32_t>> changes;
  changes.reserve(2 * flights.size());
  for (std::uint32_t i = 0; i < flights.size(); ++i) {
    changes.emplace_back(flights[i]->period.start, false, i);
    changes.emplace_back(flights[i]->period.end, true, i);
  }
  std::ranges::sort(changes);
  std::vector<double> starts(flights.size());
  double served = 0;
  int sharing = 0;
  Nanos before = 0;
  for (const auto& [time, ends, index] : changes) {
    if (sharing > 0) served += static_cast<double>(time - before) / sharing;
    before = time;
    sharing += ends ? -1 : 1;
    if (!ends) starts[index] = served;
    if (ends) flights[index]->service = std::min(flights[index]->service, served - starts[index]);
  }
}

}  // namespace

std::vector<Flight> flights_on(const Graph& graph, Nanos& round_trip) {
  std::vector<Flight> flights;
  std::vector<Nanos> round_trips;
  for (const Link& own : graph.links) {
    const Link* link = &own;
    std::vector<Nanos> to_sender;
    std::vector<Nanos> to_receiver;
    for (const Transfer& each : link->transfers) {
      if (each.call_acked != 0) to_sender.push_back(each.call_arrival() - each.call.time);
      if (each.data_acked != 0) to_receiver.push_back(each.arrival() - each.data_end);
    }
    if (to_sender.empty() || to_receiver.empty()) continue;
    const Nanos unseen = quantile(std::move(to_sender), 0.25);
    const Nanos usual_tail = quantile(std::move(to_receiver), 0.25);
    round_trips.push_back(unseen + usual_tail);
    for (const Transfer& each : link->transfers) {
      if (each.data_acked == 0 || each.data_end == 0) continue;
      // It was seen before its stream was paired with its ACKs, or before its sender was captured.
      if (each.arrival() - each.data_end <= std::min(usual_tail / 8, 2 * microsecond) &&
          usual_tail > microsecond)
        continue;
      const Period period{each.data.time - unseen, each.arrival()};
      // No round trip is this short, so the ACK was another QP's.
      if (period.length() < microsecond) continue;
      flights.push_back({period, static_cast<double>(period.length()), link, &each});
    }
  }
  round_trip = quantile(std::move(round_trips), 1.0 / 3);
  std::map<std::pair<Address, bool>, std::vector<Flight*>> ports;
  const Link* link = nullptr;
  std::vector<Flight*>* ends[2] = {};
  for (Flight& flight : flights) {
    if (std::exchange(link, flight.link) != flight.link) {
      ends[0] = &ports[{link->paths[0].first, false}];
      ends[1] = &ports[{link->paths[0].second, true}];
    }
    for (std::vector<Flight*>* end : ends) end->push_back(&flight);
  }
  for (const auto& [port, sharers] : ports) share_port(sharers);
  return flights;
}

}  // namespace rdmascope::job
