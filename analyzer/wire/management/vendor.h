// Vendor-specific management classes (IBTA volume 1, 16.5). Only their headers are public.
#pragma once

#include "wire/field.h"

namespace rdmascope::vendor_mad {

constexpr bool has_oui(std::uint8_t management_class) {
  return management_class >= 0x30 && management_class <= 0x4f;
}
constexpr bool is_vendor_class(std::uint8_t management_class) {
  return (management_class >= 0x09 && management_class <= 0x0f) || has_oui(management_class);
}
constexpr std::size_t data_at(std::uint8_t management_class) {
  return has_oui(management_class) ? 40 : 24;
}

inline constexpr std::uint32_t open_fabrics = 0x001405;
inline constexpr ValueName oui_names[] = {{0x0002c9, "NVIDIA (Mellanox)"},
                                          {open_fabrics, "OpenFabrics"}};
/// The classes that infiniband-diags uses under the OpenFabrics OUI.
inline constexpr ValueName open_fabrics_classes[] = {{0x32, "ibping"}, {0x33, "ibsysstat"}};

inline constexpr Field title = heading("rdma.vendor_mad", "Vendor management datagram");
inline constexpr Field oui{"rdma.vendor_mad.oui", "Vendor OUI", {296, 24}, Display::hex, oui_names};

}  // namespace rdmascope::vendor_mad
