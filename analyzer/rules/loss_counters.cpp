#include "rules/loss_counters.h"

#include <algorithm>

namespace rdmascope {
namespace {

std::uint64_t timeouts_after_lost_data(const TransportFacts& transport, StreamId stream) {
  const auto lossy =
      std::lower_bound(transport.losses.begin(), transport.losses.end(), stream,
                       [](const StreamLosses& each, StreamId id) { return each.stream < id; });
  if (lossy == transport.losses.end() || lossy->stream != stream) return 0;
  const auto tally = lossy->by_cause.find(LossCause::timeout_data_lost);
  return tally == lossy->by_cause.end() ? 0 : tally->second.events.count;
}

}  // namespace

std::vector<Counter> timeout_counters(const Address& sender, const Verdicts& out) {
  std::vector<Counter> counters{out.counter(CounterId::ack_timeouts, sender)};
  // On RoCE, ConnectX resends ahead of the QP's timer and counts those resends apart.
  if (!sender.is_lid())
    counters.push_back(out.counter(CounterId::adaptive_resends, sender).instead());
  return counters;
}

std::vector<Counter> loss_counters(const Facts& facts, const Finding& finding,
                                   const Verdicts& out) {
  const Address& sender = finding.hosts.front();
  std::uint64_t naks = 0;
  std::uint64_t timeouts = 0;
  for (const StreamId id : finding.streams) {
    naks += facts.streams[id].naks;
    timeouts += timeouts_after_lost_data(facts.transport, id);
  }
  std::vector<Counter> counters;
  // Each NAK that went astray would have cost a timeout, so any beyond those reached the sender.
  if (naks > timeouts) {
    counters.push_back(out.counter(CounterId::sequence_naks_received, sender));
  } else if (timeouts != 0) {
    counters = timeout_counters(sender, out);
  }
  if (naks != 0)
    counters.insert(counters.begin(),
                    out.counter(CounterId::out_of_sequence, finding.hosts.back()));
  return counters;
}

}  // namespace rdmascope
