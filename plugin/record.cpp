#include "record.h"

#include <algorithm>

#include "session/file_facts.h"

namespace rdmascope::plugin {
namespace {

/// wiretap takes the ERF header off, which leaves a frame of the type that it named.
void unwrap_erf(const wtap_pseudo_header& header, Frame& frame) {
  enum { ethernet = 2, color_ethernet = 11, dsm_ethernet = 16, hash_ethernet = 20 };
  enum { infiniband = 21, infiniband_link = 25 };
  constexpr std::uint32_t flow_control_size = 6;
  switch (header.erf.phdr.type & 0x7f) {
    case ethernet:
    case color_ethernet:
    case dsm_ethernet:
    case hash_ethernet:
      frame.link_type = LinkType::ethernet;
      break;
    case infiniband_link:
      frame.wire_length = flow_control_size;
      [[fallthrough]];
    case infiniband:
      frame.link_type = LinkType::infiniband;
      break;
    default:
      break;
  }
}

LinkType link_type_of(int encapsulation) {
  switch (encapsulation) {
    case WTAP_ENCAP_ETHERNET:
      return LinkType::ethernet;
    case WTAP_ENCAP_RAW_IP:
    case WTAP_ENCAP_RAW_IP4:
    case WTAP_ENCAP_RAW_IP6:
      return LinkType::raw_ip;
    case WTAP_ENCAP_SLL:
      return LinkType::linux_cooked;
    case WTAP_ENCAP_SLL2:
      return LinkType::linux_cooked2;
    case WTAP_ENCAP_INFINIBAND:
      return LinkType::infiniband;
    case WTAP_ENCAP_IP_OVER_IB_PCAP:
      return LinkType::ip_over_infiniband;
    default:
      return unknown_link_type;
  }
}

Nanos clamped_time(const nstime_t& time) {
  if (time.secs < 0) return 0;
  if (time.secs >= latest_time / second) return latest_time;
  return std::clamp<Nanos>(time.secs * second + time.nsecs, 0, latest_time);
}

}  // namespace

Frame frame_of(tvbuff_t* bytes, const packet_info* info) {
  static constexpr std::uint8_t nothing = 0;
  const wtap_packet_header& header = info->rec->rec_header.packet_header;
  const guint captured = tvb_captured_length(bytes);
  const bool names_interface = (info->rec->presence_flags & WTAP_HAS_INTERFACE_ID) != 0;
  Frame frame{.data = captured != 0 ? tvb_get_ptr(bytes, 0, static_cast<gint>(captured)) : &nothing,
              .time = clamped_time(info->abs_ts),
              .captured_length = captured,
              .wire_length = std::max(captured, tvb_reported_length(bytes)),
              .number = info->num,
              .interface = static_cast<std::uint16_t>(names_interface ? header.interface_id : 0),
              .link_type = link_type_of(header.pkt_encap)};
  if (header.pkt_encap == WTAP_ENCAP_ERF) unwrap_erf(header.pseudo_header, frame);
  return frame;
}

std::uint32_t section_of(const packet_info* info) {
  return (info->rec->presence_flags & WTAP_HAS_SECTION_NUMBER) != 0 ? info->rec->section_number : 0;
}

}  // namespace rdmascope::plugin
