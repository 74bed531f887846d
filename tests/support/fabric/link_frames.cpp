#include "support/fabric/link_frames.h"

namespace rdmascope::test {
namespace {

Buffer number(std::uint64_t value, int size) {
  Buffer bytes;
  put(bytes, value, size);
  return bytes;
}

Buffer control_frame(Mac sender, const Buffer& body) {
  Buffer frame = from_hex("0180c2000001") + number(sender, 6) + from_hex("8808") + body;
  frame.resize(60);
  return frame;
}

Buffer tlv(unsigned type, const Buffer& body) { return number(type << 9 | body.size(), 2) + body; }

}  // namespace

Buffer build_pfc_frame(Mac sender, std::uint8_t priority, std::uint16_t quanta) {
  return control_frame(sender, from_hex("0101") + number(1U << priority, 2) +
                                   Buffer(std::size_t{2} * priority) + number(quanta, 2));
}

Buffer build_pause_frame(Mac sender, std::uint16_t quanta) {
  return control_frame(sender, from_hex("0001") + number(quanta, 2));
}

Buffer build_lldp_frame(const Advertisement& advertisement) {
  const Buffer sender = number(advertisement.sender, 6);
  const Buffer chassis = advertisement.chassis != 0 ? number(advertisement.chassis, 6) : sender;
  const std::string& name = advertisement.system_name;
  Buffer frame = from_hex("0180c200000e") + sender + from_hex("88cc") +
                 tlv(1, from_hex("04") + chassis) + tlv(2, from_hex("03") + sender) +
                 tlv(3, number(120, 2));
  if (!name.empty()) frame = frame + tlv(5, Buffer(name.begin(), name.end()));
  const Buffer pfc = number(advertisement.pfc, 1);
  const Buffer ets = from_hex("00010000 283c000000000000");
  if (advertisement.cee) {
    const Buffer feature = number(advertisement.willing ? 0xc000 : 0x8000, 4);
    return frame +
           tlv(127, from_hex("001b21 02") + tlv(1, from_hex("0000 00000001 00000001")) +
                        tlv(2, feature + ets + from_hex("08")) +
                        tlv(3, feature + pfc + from_hex("08")) +
                        tlv(4, feature + from_hex("12b7 011b21") +
                                   number(1U << advertisement.roce_priority, 1))) +
           tlv(0, {});
  }
  const unsigned willing = advertisement.willing ? 0x80 : 0;
  return frame +
         tlv(127, from_hex("0080c2 09") + number(willing, 1) + ets + from_hex("0202000000000000")) +
         tlv(127, from_hex("0080c2 0b") + number(willing | 8, 1) + pfc) +
         tlv(127, from_hex("0080c2 0c 00") + number(advertisement.roce_priority << 5 | 3, 1) +
                      from_hex("12b7")) +
         tlv(0, {});
}

}  // namespace rdmascope::test
