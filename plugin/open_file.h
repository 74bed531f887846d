// Keeps a Session in step with the file that Wireshark has open.
#pragma once

#include "session/session.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

void register_open_file_routines();

/// Null when no file is open, or after a failure that the user has been told of.
Session* current_session();
/// Has the session visit the frame, and returns it. Null if the frame has no fields of ours.
Session* visit_frame(tvbuff_t* frame, const packet_info* info);
/// For Decode As.
void add_roce_port(std::uint16_t port);
/// Returns the session, which is concluded first if Wireshark has read the whole file.
Session* session_for_tables();
/// Concludes the session and returns it. Call it only when Wireshark will read no more frames.
Session* concluded_session();

}  // namespace rdmascope::plugin
