#include "facts/iwarp_fold.h"

#include <algorithm>

namespace rdmascope {
namespace {

/// Of those that have ended. Further ones are only counted.
constexpr std::uint64_t most_sound_iwarp_connections = 50'000;

/// Whether it has anything that a rule might report.
bool has_iwarp_fault(const IwarpSide& side) {
  const TcpTrouble& tcp = side.tcp;
  return !side.was_seen || (side.startup && side.startup->rejected) ||
         (side.hung_up.frame != 0 && !side.startup) || side.bad_crcs || !side.violations.empty() ||
         side.termination || tcp.resends || tcp.needless_resends || tcp.late_originals ||
         tcp.copies || tcp.zero_windows || tcp.capture_holes || tcp.open_holes;
}

}  // namespace

void IwarpFold::add(const IwarpSummary& summary, StreamFold& streams,
                    std::vector<LimitReached>& limits) {
  const auto& [first, other] = summary.facts->sides;
  const bool faulty = has_iwarp_fault(first) || has_iwarp_fault(other);
  if (!summary.still_open && (faulty ? ++ended_faulty_ > faulty_iwarp_limit.value
                                     : ++ended_sound_ > most_sound_iwarp_connections)) {
    if (faulty) note_limit(limits, faulty_iwarp_limit, summary.facts->last);
    ++not_listed_;
    return;
  }
  if (faulty) {
    streams.mark_faulty(first.stream);
    streams.mark_faulty(other.stream);
  }
  connections_.push_back(summary.facts);
}

IwarpFacts IwarpFold::finish(const Streams& streams) && {
  const auto first_stream = [](const auto& connection) {
    return std::min(connection->sides[0].stream, connection->sides[1].stream);
  };
  std::sort(connections_.begin(), connections_.end(),
            [&](const auto& a, const auto& b) { return first_stream(a) < first_stream(b); });
  IwarpFacts facts{.connections_not_listed = not_listed_};
  for (auto& connection : connections_) {
    const auto& [first, other] = connection->sides;
    if (streams.find(first.stream) != nullptr && streams.find(other.stream) != nullptr) {
      facts.connections.push_back(*connection);
    } else {
      ++facts.connections_not_listed;
    }
    connection.reset();
  }
  return facts;
}

}  // namespace rdmascope
