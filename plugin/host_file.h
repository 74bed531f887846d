// Finds the host program's record of the open file, which epan does not pass to a dissector.
#pragma once

#include "wireshark_api.h"

namespace rdmascope::plugin {

/// The file that the GUI has open, through Wireshark's public interface for plugins. Null in other
/// programs. It stays valid until the file is closed.
const capture_file* gui_file();

/// The file that tshark or sharkd is dissecting, which have no such interface. Null in a version of
/// Wireshark that the tests do not cover, and wherever the file cannot be found safely.
const capture_file* console_file(const packet_info* info);

}  // namespace rdmascope::plugin
