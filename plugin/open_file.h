// Keeps a Session in step with the file that Wireshark has open.
#pragma once

#include "session/session.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

void register_open_file_routines();

/// Null when no file is open, or after a failure that the user has been told of.
Session* current_session();
/// The session, having visited the frame; null for a record that is no packet.
/// It is null too for a frame of which nothing will be seen.
Session* visit_frame(tvbuff_t* frame, const packet_info* info, bool unseen);
/// The session, concluded. For when the host has certainly read all that it will.
Session* concluded_session();

}  // namespace rdmascope::plugin
