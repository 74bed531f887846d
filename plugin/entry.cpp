// What Wireshark looks for in a plugin.
#include <array>

#include "dissect/dissector.h"
#include "gui/gui.h"
#include "open_file.h"
#include "preferences.h"
#include "statistics/statistics.h"
#include "version.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {
namespace {

void register_protocol() {
  const int protocol =
      proto_register_protocol("RDMA: InfiniBand, RoCE, iWARP and PFC", "RDMA", "rdma");
  register_dissection(protocol);
  register_preferences(protocol);
  register_open_file_routines();
  register_conversations(protocol);
  register_follower(protocol);
  register_response_times(protocol);
  // tshark uses the first statistic registered under a name, so its own printouts go first.
  if (host_is_tshark()) register_printouts();
  register_dialogs();
  if (host_is_tshark()) return;
  register_toolbar();
  register_stream_graph();
}

}  // namespace
}  // namespace rdmascope::plugin

#pragma GCC visibility push(default)
extern "C" {

extern const auto plugin_version = std::to_array(rdmascope::version);
extern const int plugin_want_major = WIRESHARK_VERSION_MAJOR;
extern const int plugin_want_minor = WIRESHARK_VERSION_MINOR;

std::uint32_t plugin_describe() { return rdmascope::plugin::plugin_kind; }

void plugin_register() {
  static const proto_plugin plugin{rdmascope::plugin::register_protocol,
                                   rdmascope::plugin::attach_dissectors};
  proto_register_plugin(&plugin);
}
}
#pragma GCC visibility pop
