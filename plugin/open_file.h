// Keeps a Session in step with the file that Wireshark has open.
#pragma once

#include "session/session.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

void register_open_file_routines();

/// Null when no file is open, or after a failure that the user has been told of.
Session* current_session();
/// The session, having visited the frame; null for a frame that is certainly none of ours.
Session* visit_frame(tvbuff_t* frame, const packet_info* info);
/// For Decode As.
void add_roce_port(std::uint16_t port);
/// The session, concluded if the host has read the whole file.
Session* session_for_tables();
/// The session, concluded. For when the host has certainly read all that it will.
Session* concluded_session();

}  // namespace rdmascope::plugin
