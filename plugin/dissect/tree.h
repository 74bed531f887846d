#pragma once

#include "session/session.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

/// Draws the frame's fields and raises their expert items; returns the protocol's subtree. `tree`
/// may be null.
proto_tree* draw_tree(Session& session, tvbuff_t* frame, packet_info* info, proto_tree* tree);

}  // namespace rdmascope::plugin
