#include "preferences.h"

#include "base/error.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {
namespace {

struct {
  Switch analyze = true;
  Switch check_crcs = true;
  const char* policy = "";
  const char* link_speed = "";
  range_t* udp_ports = nullptr;
} chosen;

}  // namespace

void register_preferences(int protocol) {
  module_t* module = prefs_register_protocol(protocol, nullptr);
  prefs_register_bool_preference(module, "analyze", "Analyze sequence numbers and diagnose",
                                 "Follow streams, link frames and raise findings", &chosen.analyze);
  prefs_register_bool_preference(module, "check_crcs", "Verify CRCs",
                                 "Verify the ICRC, the VCRC and MPA's CRC", &chosen.check_crcs);
  prefs_register_filename_preference(
      module, "policy", "Policy file",
      "A TOML file of what the fabric should do, as for rdmascope --policy. It is read again when "
      "the capture is reloaded",
      &chosen.policy, false);
  prefs_register_string_preference(
      module, "link_speed", "Link speed",
      "Such as 100G; turns pause quanta into time. Overrides the policy and the capture file",
      &chosen.link_speed);
  range_convert_str(wmem_epan_scope(), &chosen.udp_ports, "", UINT16_MAX);
  prefs_register_range_preference(module, "udp_ports", "Extra RoCEv2 UDP ports",
                                  "Destination ports besides 4791", &chosen.udp_ports, UINT16_MAX);
}

std::unique_ptr<Session> session_from_preferences(std::string& complaint) {
  RunOptions options;
  complaint.clear();
  const auto apply = [&](const char* name, const char* text, auto use) {
    try {
      if (text != nullptr && *text != '\0') use(text);
    } catch (const InputError& error) {
      if (!complaint.empty()) complaint += '\n';
      complaint.append("The preference rdma.").append(name).append(" is ignored: ");
      complaint.append(error.what());
    }
  };
  apply("policy", chosen.policy, [&](const char* path) { options.policy = load_policy(path); });
  apply("link_speed", chosen.link_speed,
        [&](const char* speed) { options.policy.link_speed = parse_link_speed(speed); });
  options.decode.check_crcs = chosen.check_crcs;
  for (unsigned i = 0; i < chosen.udp_ports->nranges; ++i) {
    const range_admin_t& range = chosen.udp_ports->ranges[i];
    for (std::uint32_t port = range.low; port <= range.high; ++port) {
      options.decode.roce_ports.push_back(port);
    }
  }
  return std::make_unique<Session>(std::move(options), chosen.analyze);
}

}  // namespace rdmascope::plugin
