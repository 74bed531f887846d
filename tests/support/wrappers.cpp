#include "support/wrappers.h"

namespace rdmascope::test {
namespace {

constexpr Envelope tunnel_ends{.src = 250, .dst = 251, .dst_port = 4789, .dscp = 0, .ecn = 0};

Buffer in_gre(std::string_view header, const Buffer& frame) {
  return build_ip_frame(tunnel_ends, 47, from_hex(header) + frame);
}

Buffer wrapped_bytes(const Buffer& frame, Wrapper wrapper) {
  const Buffer macs{frame.begin(), frame.begin() + 12};
  const Buffer type{frame.begin() + 12, frame.begin() + 14};
  const Buffer body{frame.begin() + 14, frame.end()};
  switch (wrapper) {
    case Wrapper::none:
      return frame;
    case Wrapper::vlan:
      return macs + from_hex("8100 6064") + type + body;
    case Wrapper::qinq:
      return macs + from_hex("88a8 600a 8100 6064") + type + body;
    case Wrapper::vxlan:
      return build_udp_frame(tunnel_ends, from_hex("08000000 00123400") + frame);
    case Wrapper::gre:
      return in_gre("a000 6558 00000000 00000007", frame);
    case Wrapper::erspan1:
      return in_gre("0000 88be", frame);
    case Wrapper::erspan2:
      return in_gre("1000 88be 00000001 10000001 00000000", frame);
    case Wrapper::erspan3:
      return in_gre("1000 22eb 00000001 20000001 00000000 00000001 00000000 00000000", frame);
    case Wrapper::mellanox_mirror:
      return in_gre("0000 8949", frame);
    case Wrapper::cooked:
      return from_hex("0000 0001 0006 020000000001 0000") + type + body;
    case Wrapper::cooked2:
      return type + from_hex("0000 00000002 0001 00 06 020000000001 0000") + body;
    case Wrapper::with_fcs:
      return frame + from_hex("deadbeef");
    case Wrapper::erf:
      break;
  }
  Buffer header = from_hex("00000000 00000000 02 04");
  put(header, frame.size() + 18, 2);
  put(header, frame.size() << 16, 6);
  return header + frame;
}

}  // namespace

Record wrap(Record record, Wrapper wrapper) {
  record.bytes = wrapped_bytes(record.bytes, wrapper);
  if (wrapper == Wrapper::cooked) record.link_type = LinkType::linux_cooked;
  if (wrapper == Wrapper::cooked2) record.link_type = LinkType::linux_cooked2;
  if (wrapper == Wrapper::erf) record.link_type = LinkType::erf;
  return record;
}

Record sflow_drop_notice() {
  const Buffer udp = from_hex(
      "020000000002 020000000001 0800 4500 00b4 00004000 4011 0000 0a0000c0 0a0000c1 "
      "c350 18c7 00a0 0000");
  const Buffer datagram =
      from_hex("00000005 00000001 0a0000c0 00000000 00000001 00000000 00000001");
  const Buffer notice = from_hex(
      "00000005 00000074 00000001 00000000 00000001 00000000 00000001 00000002 00000103 00000001");
  const Buffer header = from_hex("00000001 0000004c 00000001 00000040 00000004 0000003a");
  const Buffer dropped = build_frame({}, {.opcode = op::send_only, .size = 0}) + Buffer(2);
  return {second, udp + datagram + notice + header + dropped};
}

}  // namespace rdmascope::test
