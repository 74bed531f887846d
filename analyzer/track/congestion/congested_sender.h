#pragma once

#include "model/fabric/congestion_facts.h"
#include "track/congestion/sender_watch.h"

namespace rdmascope {

/// What is kept of a flow's data from its first mark or CNP on.
struct CongestedSender {
  CongestedFlow facts;
  SenderWatch rate;
  /// The first mark since the last CNP.
  Moment waiting;
  Nanos last_cnp = 0;

  /// Its facts if no packet follows. The flow has sent that many data packets.
  CongestedFlow summary(std::uint64_t packets) const {
    CongestedFlow flow = facts;
    flow.packets = packets;
    SenderWatch{rate}.finish(flow);
    return flow;
  }
};

}  // namespace rdmascope
