#pragma once

#include "session/session.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

void register_experts(int protocol);
/// Raises what a field calls for, if anything. `item` is the field's, and may be null.
void raise_experts(Session& session, const FieldValue& value, tvbuff_t* frame, packet_info* info,
                   proto_item* item);

}  // namespace rdmascope::plugin
