// Data centre bridging settings in LLDP, in IEEE 802.1Qaz form and in the older CEE form.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "wire/field.h"

namespace rdmascope {

/// Bytes of the LLDP frame's body.
struct TlvPlace {
  std::uint32_t offset = 0;
  std::uint32_t length = 0;
};

struct DcbxPfc {
  TlvPlace place;
  /// Will adopt its peer's setting.
  bool willing = false;
  /// CEE only: the exchange failed.
  bool error = false;
  /// A bit for each priority.
  std::uint8_t enabled = 0;
};

struct DcbxEts {
  TlvPlace place;
  bool willing = false;
  std::array<std::uint8_t, 8> class_of_priority{};
  std::array<std::uint8_t, 8> percent_of_class{};
};

/// The values are IEEE's.
enum class AppSelector : std::uint8_t { ethertype = 1, tcp_port, udp_port, any_port, dscp };

inline constexpr ValueName app_selector_names[] = {
    {1, "EtherType"}, {2, "TCP port"}, {3, "UDP port"}, {4, "port"}, {5, "DSCP"}};

struct DcbxApplication {
  TlvPlace place;
  AppSelector selector = AppSelector::ethertype;
  std::uint16_t value = 0;
  std::uint8_t priority = 0;
};

/// What one LLDP frame advertises. Its strings are raw bytes.
struct Dcbx {
  std::string chassis;
  std::string system_name;
  /// A frame that has both forms is read in the IEEE one.
  bool cee = false;
  std::optional<DcbxPfc> pfc;
  std::optional<DcbxEts> ets;
  std::optional<DcbxEts> recommended_ets;
  std::vector<DcbxApplication> applications;
  /// The capture lacks some of the TLVs.
  bool cut = false;

  bool empty() const { return !pfc && !ets && !recommended_ets && applications.empty(); }
};

/// `body` follows the EtherType. TLVs too short for their kind are skipped.
Dcbx read_dcbx(Bytes body);

}  // namespace rdmascope
