#pragma once

#include "session/session.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

/// Adds to the Info column, and takes it over only where no stock dissector understood the packet.
void write_columns(Session& session, packet_info* info);

}  // namespace rdmascope::plugin
