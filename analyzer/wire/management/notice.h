// The Notice attribute, which traps and reports carry (IBTA volume 1, 13.4.8.2 and 14.2.5.1).
#pragma once

#include "wire/field.h"

namespace rdmascope::notice {

enum Trap : std::uint16_t {
  gid_in_service = 64,
  multicast_group_deleted = 67,
  link_state_change = 128,
  link_integrity = 129,
  buffer_overrun = 130,
  flow_control_watchdog = 131,
  local_change = 144,
  bad_mkey = 256,
  bad_pkey = 257,
  bad_qkey = 258,
  switch_bad_pkey = 259,
};

inline constexpr ValueName trap_names[] = {{gid_in_service, "GID in service"},
                                           {65, "GID out of service"},
                                           {66, "multicast group created"},
                                           {multicast_group_deleted, "multicast group deleted"},
                                           {link_state_change, "a port changed state"},
                                           {link_integrity, "link integrity threshold reached"},
                                           {buffer_overrun, "buffer overrun threshold reached"},
                                           {flow_control_watchdog, "flow-control watchdog expired"},
                                           {local_change, "capabilities or description changed"},
                                           {145, "system image GUID changed"},
                                           {bad_mkey, "bad M_Key"},
                                           {bad_pkey, "bad P_Key"},
                                           {bad_qkey, "bad Q_Key"},
                                           {switch_bad_pkey, "bad P_Key at a switch port"}};
inline constexpr ValueName type_names[] = {
    {0, "Fatal"}, {1, "Urgent"}, {2, "Security"}, {3, "Subnet management"}, {4, "Informational"}};
inline constexpr ValueName producer_names[] = {
    {1, "Channel adapter"}, {2, "Switch"}, {3, "Router"}, {4, "Class manager"}};

inline constexpr Field generic{"rdma.notice.generic", "Generic", {0, 1}, Display::flag};
inline constexpr Field type{"rdma.notice.type", "Type", {1, 7}, Display::decimal, type_names};
inline constexpr Field producer{
    "rdma.notice.producer", "Producer, or vendor", {8, 24}, Display::decimal, producer_names};
inline constexpr Field trap{
    "rdma.notice.trap", "Trap, or device", {32, 16}, Display::decimal, trap_names};
inline constexpr Field issuer_lid{"rdma.notice.issuer_lid", "Issuer's LID", {48, 16}};
inline constexpr Field toggle{"rdma.notice.toggle", "Toggle", {64, 1}, Display::flag};
inline constexpr Field count{"rdma.notice.count", "Count", {65, 15}};
inline constexpr const Field* fields[] = {&generic,    &type,   &producer, &trap,
                                          &issuer_lid, &toggle, &count};
inline constexpr Layout layout{heading("rdma.notice", "Notice"), 64, fields};

inline constexpr Field gid{"rdma.notice.gid", "GID", {128, 128}, Display::gid};
inline constexpr Field switch_lid{"rdma.notice.switch_lid", "Switch's LID", {80, 16}};
inline constexpr Field lid{"rdma.notice.lid", "LID", {96, 16}};
inline constexpr Field port{"rdma.notice.port", "Port", {112, 8}};
inline constexpr Field capabilities{
    "rdma.notice.capabilities", "Capability mask", {128, 32}, Display::hex};
inline constexpr Field method{"rdma.notice.method", "Method", {128, 8}, Display::hex};
inline constexpr Field attribute{"rdma.notice.attribute", "Attribute", {144, 16}, Display::hex};
inline constexpr Field mkey{"rdma.notice.mkey", "M_Key", {192, 64}, Display::hex};
inline constexpr Field slid{"rdma.notice.slid", "Source LID", {96, 16}};
inline constexpr Field dlid{"rdma.notice.dlid", "Destination LID", {112, 16}};
inline constexpr Field key{"rdma.notice.key", "Key", {128, 32}, Display::hex};
inline constexpr Field sl{"rdma.notice.sl", "Service level", {160, 4}};
inline constexpr Field src_qp{"rdma.notice.src_qp", "Source QP", {168, 24}, Display::hex};
inline constexpr Field dest_qp{"rdma.notice.dest_qp", "Destination QP", {200, 24}, Display::hex};
inline constexpr Field sgid{"rdma.notice.sgid", "Source GID", {224, 128}, Display::gid};
inline constexpr Field dgid{"rdma.notice.dgid", "Destination GID", {352, 128}, Display::gid};
inline constexpr Field pkey{"rdma.notice.pkey", "P_Key", {128, 16}, Display::hex};

inline constexpr const Field* gid_details[] = {&gid};
inline constexpr const Field* link_details[] = {&switch_lid};
inline constexpr const Field* port_details[] = {&lid, &port};
inline constexpr const Field* change_details[] = {&lid, &capabilities};
inline constexpr const Field* mkey_details[] = {&lid, &method, &attribute, &mkey};
inline constexpr const Field* key_details[] = {&slid,   &dlid,    &key,  &sl,
                                               &src_qp, &dest_qp, &sgid, &dgid};
inline constexpr const Field* switch_key_details[] = {&slid,   &dlid,    &pkey, &sl,
                                                      &src_qp, &dest_qp, &sgid, &dgid};

constexpr bool is_port_fault(std::uint16_t number) {
  return number >= link_integrity && number <= flow_control_watchdog;
}

/// The fields that follow the common ones in a generic notice.
constexpr std::span<const Field* const> details_of(std::uint16_t number) {
  if (number >= gid_in_service && number <= multicast_group_deleted) return gid_details;
  if (number == link_state_change) return link_details;
  if (is_port_fault(number)) return port_details;
  if (number == local_change) return change_details;
  if (number == bad_mkey) return mkey_details;
  if (number == bad_pkey || number == bad_qkey) return key_details;
  if (number == switch_bad_pkey) return switch_key_details;
  return {};
}

/// Trap 259's P_Key takes 16 bits where the other traps' key takes 32, which moves all after it.
constexpr Bits bits_in(std::uint16_t number, const Field& field) {
  if (number != switch_bad_pkey || field.bits.first < sl.bits.first) return field.bits;
  return {static_cast<std::uint16_t>(field.bits.first - 16), field.bits.count};
}

}  // namespace rdmascope::notice
