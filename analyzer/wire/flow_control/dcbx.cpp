#include "wire/flow_control/dcbx.h"

#include <algorithm>

namespace rdmascope {
namespace {

struct Tlv {
  unsigned type;
  Bytes body;
  TlvPlace place;

  /// The place of some bytes of the body.
  TlvPlace part(std::size_t at, std::uint32_t length) const {
    return {static_cast<std::uint32_t>(place.offset + 2 + at), length};
  }
};

/// Type (7 bits), length (9 bits), body. Returns whether the list was whole.
template <typename Visit>
bool for_each_tlv(Bytes bytes, std::uint32_t offset, Visit visit) {
  while (bytes.size() >= 2) {
    const unsigned type = bytes[0] >> 1;
    const std::uint32_t length = load_be16(bytes.data()) & 0x1ff;
    if (type == 0) return true;
    if (2 + length > bytes.size()) return false;
    visit(Tlv{type, bytes.subspan(2, length), {offset, 2 + length}});
    bytes = bytes.subspan(2 + length);
    offset += 2 + length;
  }
  return true;
}

/// In both forms the tables follow 4 bytes of nibbles and 8 of percentages.
DcbxEts read_ets_tables(const Tlv& tlv, std::size_t at, bool willing) {
  DcbxEts ets{tlv.place, willing};
  for (std::size_t i = 0; i < 8; ++i) {
    ets.class_of_priority[i] = tlv.body[at + i / 2] >> (i % 2 == 0 ? 4 : 0) & 0xf;
    ets.percent_of_class[i] = tlv.body[at + 4 + i];
  }
  return ets;
}

/// The body starts with the OUI and the subtype.
void read_ieee(const Tlv& tlv, Dcbx& dcbx) {
  enum Subtype : std::uint8_t { ets = 9, recommended_ets, pfc, application };
  const Bytes body = tlv.body;
  if (body.size() < 6) return;
  const bool willing = (body[4] & 0x80) != 0;
  if (body[3] == pfc) dcbx.pfc = {tlv.place, willing, false, body[5]};
  if (body[3] == ets && body.size() >= 17) dcbx.ets = read_ets_tables(tlv, 5, willing);
  if (body[3] == recommended_ets && body.size() >= 17) {
    dcbx.recommended_ets = read_ets_tables(tlv, 5, false);
  }
  for (std::size_t at = 5; body[3] == application && at + 3 <= body.size(); at += 3) {
    dcbx.applications.push_back({tlv.part(at, 3), static_cast<AppSelector>(body[at] & 7),
                                 load_be16(&body[at + 1]),
                                 static_cast<std::uint8_t>(body[at] >> 5)});
  }
}

/// A feature starts with two versions, its flags and a subtype.
void read_cee_feature(const Tlv& tlv, Dcbx& dcbx) {
  enum Type : std::uint8_t { priority_groups = 2, pfc, application };
  const Bytes body = tlv.body;
  if (body.size() < 5) return;
  const bool enabled = (body[2] & 0x80) != 0;
  const bool willing = (body[2] & 0x40) != 0;
  if (tlv.type == pfc) {
    dcbx.pfc = {tlv.place, willing, (body[2] & 0x20) != 0, enabled ? body[4] : std::uint8_t{0}};
  }
  if (!enabled) return;
  if (tlv.type == priority_groups && body.size() >= 16) dcbx.ets = read_ets_tables(tlv, 4, willing);
  for (std::size_t at = 4; tlv.type == application && at + 6 <= body.size(); at += 6) {
    const AppSelector selector =
        (body[at + 2] & 3) == 0 ? AppSelector::ethertype : AppSelector::any_port;
    for (std::uint8_t priority = 0; priority < 8; ++priority) {
      if ((body[at + 5] >> priority & 1) == 0) continue;
      dcbx.applications.push_back({tlv.part(at, 6), selector, load_be16(&body[at]), priority});
    }
  }
}

}  // namespace

Dcbx read_dcbx(Bytes body) {
  enum Type : std::uint8_t { chassis_id = 1, system_name = 5, organisation = 127 };
  constexpr std::uint32_t ieee_oui = 0x0080c2;
  constexpr std::uint32_t cee_oui_and_subtype = 0x001b2102;
  Dcbx ieee;
  Dcbx cee{.cee = true};
  const bool whole = for_each_tlv(body, 0, [&](const Tlv& tlv) {
    if (tlv.type == chassis_id) ieee.chassis.assign(tlv.body.begin(), tlv.body.end());
    if (tlv.type == system_name) ieee.system_name.assign(tlv.body.begin(), tlv.body.end());
    if (tlv.type != organisation || tlv.body.size() < 4) return;
    const std::uint32_t kind = load_be32(tlv.body.data());
    if (kind >> 8 == ieee_oui) read_ieee(tlv, ieee);
    if (kind == cee_oui_and_subtype) {
      for_each_tlv(tlv.body.subspan(4), tlv.part(4, 0).offset,
                   [&](const Tlv& feature) { read_cee_feature(feature, cee); });
    }
  });
  cee.chassis = ieee.chassis;
  cee.system_name = ieee.system_name;
  cee.cut = ieee.cut = !whole;
  return ieee.empty() && !cee.empty() ? cee : ieee;
}

}  // namespace rdmascope
