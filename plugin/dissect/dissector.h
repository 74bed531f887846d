#pragma once

#include "model/observation.h"
#include "wire/packet.h"

namespace rdmascope::plugin {

/// What listeners to the "rdma" tap get, for each frame of a stream.
struct TappedFrame {
  StreamId stream;
  Address src;
  Address dst;
};

void register_dissection(int protocol);
/// Runs once every protocol is registered.
void attach_dissectors();

}  // namespace rdmascope::plugin
