// Wireshark's headers, and all that differs between its versions.
//
// epan throws by longjmp, which skips destructors. So no function in the plugin holds an object
// with a destructor while it calls epan: text is built in the session or in static buffers first.
#pragma once

#include <cerrno>
#include <cstdint>
#include <string_view>
#include <utility>

// These depend on their order.
// clang-format off
#include <wireshark.h>
#include <ws_version.h>
#if __has_include(<epan/cfile.h>)  // Its place after 4.6.
#include <epan/cfile.h>
#else
#include <cfile.h>
#endif
#include <epan/conversation_table.h>
#include <epan/epan.h>
#include <epan/expert.h>
#include <epan/packet.h>
#include <epan/follow.h>
#include <epan/funnel.h>
#include <epan/plugin_if.h>
#include <epan/prefs.h>
#include <epan/srt_table.h>
#include <epan/stat_tap_ui.h>
#include <epan/tap.h>
#include <wiretap/wtap.h>
#include <wsutil/report_message.h>
#include <epan/conversation_filter.h>
// clang-format on

#define RDMASCOPE_WIRESHARK_SINCE(major, minor) \
  (WIRESHARK_VERSION_MAJOR * 100 + WIRESHARK_VERSION_MINOR >= (major)*100 + (minor))

#if RDMASCOPE_WIRESHARK_SINCE(4, 4)
#include <wsutil/plugins.h>
#endif

namespace rdmascope::plugin {

#if RDMASCOPE_WIRESHARK_SINCE(4, 4)
using Switch = bool;
inline constexpr std::uint32_t plugin_kind = WS_PLUGIN_DESC_DISSECTOR;
#else
using Switch = gboolean;
inline constexpr std::uint32_t plugin_kind = 0;
#endif

template <bool (*applies)(packet_info*), char* (*filter)(packet_info*)>
void add_conversation_filter(const char* protocol, const char* title) {
#if RDMASCOPE_WIRESHARK_SINCE(4, 2)
  register_conversation_filter(
      protocol, title, [](packet_info* info, void*) -> Switch { return applies(info); },
      [](packet_info* info, void*) { return filter(info); }, nullptr);
#else
  register_conversation_filter(
      protocol, title, [](packet_info* info) -> Switch { return applies(info); }, filter);
#endif
}

template <typename... Arguments>
void add_follower(Arguments... arguments) {
#if RDMASCOPE_WIRESHARK_SINCE(4, 2)
  // Neither a count of streams nor sub-streams are offered.
  register_follow_stream(arguments..., nullptr, nullptr);
#else
  register_follow_stream(arguments...);
#endif
}

/// Registers one of tshark's `-z` options. `start` does not return if the option is wrong.
template <void (*start)(const char*, void*)>
void add_statistics_option(const char* command, void* data) {
#if RDMASCOPE_WIRESHARK_SINCE(4, 6)
  const auto callback = [](const char* option, void* given) {
    start(option, given);
    return true;
  };
#else
  const auto callback = start;
#endif
  stat_tap_ui option{REGISTER_STAT_GROUP_GENERIC, nullptr, command, callback, 0, nullptr};
  register_stat_tap_ui(&option, data);
}

/// Since 4.2 a column is also a field, which is filled before a postdissector can change it.
inline void refresh_column_fields([[maybe_unused]] proto_tree* tree,
                                  [[maybe_unused]] column_info* columns) {
#if RDMASCOPE_WIRESHARK_SINCE(4, 2)
  constexpr std::pair<const char*, int> fields[] = {{"_ws.col.info", COL_INFO},
                                                    {"_ws.col.protocol", COL_PROTOCOL},
                                                    {"_ws.col.def_src", COL_DEF_SRC},
                                                    {"_ws.col.def_dst", COL_DEF_DST}};
  if (tree == nullptr) return;
  for (const auto& [name, column] : fields) {
    const GPtrArray* items = proto_get_finfo_ptr_array(tree, proto_registrar_get_id_byname(name));
    const char* text = col_get_text(columns, column);
    if (items == nullptr || text == nullptr || *text == '\0') continue;
    for (guint i = 0; i < items->len; ++i) {
      fvalue_set_string(static_cast<field_info*>(items->pdata[i])->value, text);
    }
  }
#endif
}

inline bool host_is_tshark() { return std::string_view{program_invocation_short_name} == "tshark"; }

}  // namespace rdmascope::plugin
