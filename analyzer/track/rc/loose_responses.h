// Responses whose requests are not known yet. They are counted until pairing hands them to a
// stream, or gives up on them.
#pragma once

#include "track/rc/flow.h"

namespace rdmascope {

LooseResponses& loose_of(Flow& responder);
[[gnu::noinline]] void keep_loose(ShardState& shard, Flow& responder, const Packet& response,
                                  const OpcodeInfo& info, Observation& seen);
/// Gives them to the stream that `responder` has just been paired with, if they fit it.
void adopt_loose(ShardState& shard, Flow& responder);
/// Leaves what they show with their hosts, and frees them. `orphaned` says that they fit no stream,
/// rather than several.
void file_loose(ShardState& shard, Flow& responder, bool orphaned);
/// Adds what they show to `facts`, which are of the direction of their requests.
void describe_loose(const LooseResponses& loose, bool orphaned, HostPairFacts& facts);

}  // namespace rdmascope
