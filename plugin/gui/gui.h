// What the plugin adds to Wireshark's window, besides dialogs of statistics.
#pragma once

#include "session/session.h"

namespace rdmascope::plugin {

/// A toolbar that lists the findings and leads to their frames, since the rows of a plugin's table
/// cannot be clicked. It also has a button for the graph.
void register_toolbar();
/// Fills the toolbar's list. Null empties it.
void list_findings(const Session* concluded);

/// Statistics, RDMA Stream Graph.
void register_stream_graph();
/// Opens the charts of the selected packet's stream in a browser.
void open_stream_graph();

}  // namespace rdmascope::plugin
