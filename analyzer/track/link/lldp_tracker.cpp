#include "track/link/lldp_tracker.h"

namespace rdmascope {
namespace {}  // namespace

void LldpTracker::on_lldp(const Packet& packet, DscpMap& dscp_map) {
  const std::pair key{packet.interface, packet.src_mac()};
  if (speakers_.size() >= speaker_limit.value && !speakers_.contains(key)) {
    output_.reached(speaker_limit, packet.moment());
    return;
  }
  Dcbx dcbx = read_dcbx(packet.from(packet.transport_at));
  dcbx.cut |= packet.captured_length < packet.wire_length;
  for (const DcbxApplication& entry : dcbx.applications) {
    if (entry.selector == AppSelector::dscp && entry.value < dscp_count) {
      dscp_map[entry.value] = entry.priority;
    }
  }
  LldpSpeaker& speaker = speakers_[key];
  // A host's firmware and its own LLDP daemon may take turns, and only one of them speaks DCBX.
  if (dcbx.empty() && !speaker.dcbx.empty()) return;
  const bool same_pfc =
      dcbx.pfc && speaker.dcbx.pfc && dcbx.pfc->enabled == speaker.dcbx.pfc->enabled;
  speaker = {key.first, key.second, std::move(dcbx), packet.moment(),
             same_pfc ? speaker.pfc_since : packet.moment()};
}

std::vector<LldpSpeaker> LldpTracker::describe() const {
  std::vector<LldpSpeaker> speakers;
  speakers.reserve(speakers_.size());
  for (const auto& entry : speakers_) speakers.push_back(entry.second);
  return speakers;
}

}  // namespace rdmascope
