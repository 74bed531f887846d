// Subnet management packets and their attributes (IBTA volume 1, 14.2).
#pragma once

#include "wire/field.h"

namespace rdmascope::smp {

inline constexpr std::size_t data_at = 64;
inline constexpr std::size_t data_size = 64;

namespace id {
enum : std::uint16_t {
  notice = 0x02,
  node_description = 0x10,
  node_info = 0x11,
  switch_info = 0x12,
  port_info = 0x15,
  pkey_table = 0x16,
  sl_to_vl = 0x17,
  linear_forwarding = 0x19,
  sm_info = 0x20,
  first_vendor = 0xff00,
};
}  // namespace id

/// NVIDIA publishes the numbers of its attributes, but not their layouts.
inline constexpr ValueName attribute_names[] = {
    {id::notice, "Notice"},
    {id::node_description, "NodeDescription"},
    {id::node_info, "NodeInfo"},
    {id::switch_info, "SwitchInfo"},
    {0x14, "GUIDInfo"},
    {id::port_info, "PortInfo"},
    {id::pkey_table, "P_KeyTable"},
    {id::sl_to_vl, "SLtoVLMappingTable"},
    {0x18, "VLArbitrationTable"},
    {id::linear_forwarding, "LinearForwardingTable"},
    {0x1a, "RandomForwardingTable"},
    {0x1b, "MulticastForwardingTable"},
    {id::sm_info, "SMInfo"},
    {0x30, "VendorDiag"},
    {0x31, "LedInfo"},
    {0xff10, "NVIDIA private forwarding tables"},
    {0xff11, "NVIDIA private forwarding tables"},
    {0xff12, "NVIDIA private forwarding tables"},
    {0xff14, "NVIDIA private forwarding tables"},
    {0xff20, "NVIDIA adaptive routing info"},
    {0xff21, "NVIDIA adaptive routing group table"},
    {0xff22, "NVIDIA adaptive routing forwarding table"},
    {0xff23, "NVIDIA adaptive routing forwarding table"},
    {0xff90, "NVIDIA ExtendedPortInfo"},
    {0xffb8, "NVIDIA routing notification"},
    {0xffb9, "NVIDIA routing notification"},
    {0xffba, "NVIDIA routing notification"},
    {0xffbc, "NVIDIA routing notification"},
    {0xffbd, "NVIDIA adaptive routing group table copy"},
    {0xffbe, "NVIDIA routing notification"}};

constexpr bool is_adaptive_routing_table(std::uint16_t attribute) {
  return (attribute >= 0xff21 && attribute <= 0xff23) || attribute == 0xffbd;
}
constexpr bool is_adaptive_routing(std::uint16_t attribute) {
  return is_adaptive_routing_table(attribute) || attribute == 0xff20 ||
         (attribute >= 0xffb8 && attribute <= 0xffbe && attribute != 0xffbb);
}

// These count from the start of the MAD.
inline constexpr Field attribute{
    "rdma.smp.attribute", "Attribute", {128, 16}, Display::hex, attribute_names};
inline constexpr Field mkey{"rdma.smp.mkey", "M_Key", {192, 64}, Display::hex};
inline constexpr const Field* fields[] = {&attribute, &mkey};
inline constexpr Layout layout{heading("rdma.smp", "Subnet management packet"), 256, fields};

namespace directed {
inline constexpr std::size_t initial_path_at = 128;
inline constexpr std::size_t return_path_at = 192;
inline constexpr std::size_t most_hops = 63;

inline constexpr Field returning{"rdma.smp.dr.returning", "Returning", {32, 1}, Display::flag};
inline constexpr Field status{"rdma.smp.dr.status", "Status", {33, 15}, Display::hex};
inline constexpr Field hop_pointer{"rdma.smp.dr.hop_pointer", "Hop pointer", {48, 8}};
inline constexpr Field hop_count{"rdma.smp.dr.hop_count", "Hop count", {56, 8}};
inline constexpr Field slid{"rdma.smp.dr.slid", "Directed-route source LID", {256, 16}};
inline constexpr Field dlid{"rdma.smp.dr.dlid", "Directed-route destination LID", {272, 16}};
inline constexpr const Field* fields[] = {&returning, &status, &hop_pointer,
                                          &hop_count, &slid,   &dlid};
inline constexpr Layout layout{heading("rdma.smp.dr", "Directed route"), 256, fields};
inline constexpr Field path{"rdma.smp.dr.path", "Initial path", {}, Display::text};
inline constexpr Field return_path{"rdma.smp.dr.return_path", "Return path", {}, Display::text};
}  // namespace directed

// The rest count from the start of the data.
namespace node_description {
inline constexpr Field text{
    "rdma.smp.node_description.text", "Description", {0, 512}, Display::text};
inline constexpr const Field* fields[] = {&text};
inline constexpr Layout layout{heading("rdma.smp.node_description", "NodeDescription"), 64, fields};
}  // namespace node_description

namespace node_info {
inline constexpr ValueName type_names[] = {{1, "Channel adapter"}, {2, "Switch"}, {3, "Router"}};

inline constexpr Field type{
    "rdma.smp.node_info.type", "Node type", {16, 8}, Display::decimal, type_names};
inline constexpr Field ports{"rdma.smp.node_info.ports", "Ports", {24, 8}};
inline constexpr Field system_guid{
    "rdma.smp.node_info.system_guid", "System image GUID", {32, 64}, Display::hex};
inline constexpr Field node_guid{
    "rdma.smp.node_info.node_guid", "Node GUID", {96, 64}, Display::hex};
inline constexpr Field port_guid{
    "rdma.smp.node_info.port_guid", "Port GUID", {160, 64}, Display::hex};
inline constexpr Field partition_cap{
    "rdma.smp.node_info.partition_cap", "Partition table size", {224, 16}};
inline constexpr Field device_id{
    "rdma.smp.node_info.device_id", "Device ID", {240, 16}, Display::hex};
inline constexpr Field revision{"rdma.smp.node_info.revision", "Revision", {256, 32}, Display::hex};
inline constexpr Field local_port{"rdma.smp.node_info.local_port", "Port of arrival", {288, 8}};
inline constexpr Field vendor{"rdma.smp.node_info.vendor", "Vendor OUI", {296, 24}, Display::hex};
inline constexpr const Field* fields[] = {&type,       &ports,         &system_guid, &node_guid,
                                          &port_guid,  &partition_cap, &device_id,   &revision,
                                          &local_port, &vendor};
inline constexpr Layout layout{heading("rdma.smp.node_info", "NodeInfo"), 40, fields};
}  // namespace node_info

namespace switch_info {
inline constexpr Field linear_cap{"rdma.smp.switch_info.linear_cap", "Linear table size", {0, 16}};
inline constexpr Field random_cap{"rdma.smp.switch_info.random_cap", "Random table size", {16, 16}};
inline constexpr Field multicast_cap{
    "rdma.smp.switch_info.multicast_cap", "Multicast table size", {32, 16}};
inline constexpr Field linear_top{
    "rdma.smp.switch_info.linear_top", "Highest LID in the linear table", {48, 16}};
inline constexpr Field default_port{"rdma.smp.switch_info.default_port", "Default port", {64, 8}};
inline constexpr Field lifetime{"rdma.smp.switch_info.lifetime", "Packet lifetime", {88, 5}};
inline constexpr Field port_state_change{
    "rdma.smp.switch_info.port_state_change", "A port changed state", {93, 1}, Display::flag};
inline constexpr Field lids_per_port{
    "rdma.smp.switch_info.lids_per_port", "LIDs per port", {96, 16}};
inline constexpr Field partition_cap{
    "rdma.smp.switch_info.partition_cap", "Partition enforcement table size", {112, 16}};
inline constexpr Field enhanced_port0{
    "rdma.smp.switch_info.enhanced_port0", "Enhanced port 0", {132, 1}, Display::flag};
inline constexpr Field multicast_top{"rdma.smp.switch_info.multicast_top",
                                     "Highest LID in the multicast table",
                                     {144, 16},
                                     Display::hex};
inline constexpr const Field* fields[] = {
    &linear_cap,        &random_cap,    &multicast_cap, &linear_top,     &default_port, &lifetime,
    &port_state_change, &lids_per_port, &partition_cap, &enhanced_port0, &multicast_top};
inline constexpr Layout layout{heading("rdma.smp.switch_info", "SwitchInfo"), 20, fields};
}  // namespace switch_info

namespace port_info {
inline constexpr ValueName state_names[] = {
    {0, "No change"}, {1, "Down"}, {2, "Init"}, {3, "Armed"}, {4, "Active"}};
inline constexpr ValueName physical_state_names[] = {
    {0, "No change"}, {1, "Sleep"},  {2, "Polling"},       {3, "Disabled"},
    {4, "Training"},  {5, "LinkUp"}, {6, "Error recovery"}};
inline constexpr ValueName width_names[] = {
    {1, "1x"}, {2, "4x"}, {4, "8x"}, {8, "12x"}, {16, "2x"}};
inline constexpr ValueName speed_names[] = {{1, "SDR"}, {2, "DDR"}, {4, "QDR"}};
inline constexpr ValueName extended_speed_names[] = {
    {1, "FDR"}, {2, "EDR"}, {4, "HDR"}, {8, "NDR"}};
inline constexpr ValueName extended_speed2_names[] = {{2, "XDR"}};
inline constexpr ValueName mtu_names[] = {
    {1, "256"}, {2, "512"}, {3, "1024"}, {4, "2048"}, {5, "4096"}};
inline constexpr ValueName lane_names[] = {
    {1, "VL0"}, {2, "VL0-1"}, {3, "VL0-3"}, {4, "VL0-7"}, {5, "VL0-14"}};

inline constexpr Field mkey{"rdma.smp.port_info.mkey", "M_Key", {0, 64}, Display::hex};
inline constexpr Field gid_prefix{
    "rdma.smp.port_info.gid_prefix", "GID prefix", {64, 64}, Display::hex};
inline constexpr Field lid{"rdma.smp.port_info.lid", "LID", {128, 16}};
inline constexpr Field sm_lid{"rdma.smp.port_info.sm_lid", "Master SM's LID", {144, 16}};
inline constexpr Field capabilities{
    "rdma.smp.port_info.capabilities", "Capability mask", {160, 32}, Display::hex};
inline constexpr Field local_port{"rdma.smp.port_info.local_port", "Port of arrival", {224, 8}};
inline constexpr Field width_enabled{
    "rdma.smp.port_info.width_enabled", "Widths enabled", {232, 8}, Display::hex};
inline constexpr Field width_supported{
    "rdma.smp.port_info.width_supported", "Widths supported", {240, 8}, Display::hex};
inline constexpr Field width_active{
    "rdma.smp.port_info.width_active", "Width", {248, 8}, Display::decimal, width_names};
inline constexpr Field speed_supported{
    "rdma.smp.port_info.speed_supported", "Speeds supported", {256, 4}, Display::hex};
inline constexpr Field state{
    "rdma.smp.port_info.state", "State", {260, 4}, Display::decimal, state_names};
inline constexpr Field physical_state{"rdma.smp.port_info.physical_state",
                                      "Physical state",
                                      {264, 4},
                                      Display::decimal,
                                      physical_state_names};
inline constexpr Field lmc{"rdma.smp.port_info.lmc", "LMC", {277, 3}};
inline constexpr Field speed_active{
    "rdma.smp.port_info.speed_active", "Speed", {280, 4}, Display::decimal, speed_names};
inline constexpr Field speed_enabled{
    "rdma.smp.port_info.speed_enabled", "Speeds enabled", {284, 4}, Display::hex};
inline constexpr Field neighbor_mtu{
    "rdma.smp.port_info.neighbor_mtu", "Neighbour's MTU", {288, 4}, Display::decimal, mtu_names};
inline constexpr Field sm_sl{"rdma.smp.port_info.sm_sl", "Master SM's service level", {292, 4}};
inline constexpr Field vl_cap{
    "rdma.smp.port_info.vl_cap", "Virtual lanes supported", {296, 4}, Display::decimal, lane_names};
inline constexpr Field mtu_cap{
    "rdma.smp.port_info.mtu_cap", "Largest MTU", {332, 4}, Display::decimal, mtu_names};
inline constexpr Field hoq_life{"rdma.smp.port_info.hoq_life", "Head-of-queue lifetime", {339, 5}};
inline constexpr Field operational_vls{"rdma.smp.port_info.operational_vls",
                                       "Virtual lanes in use",
                                       {344, 4},
                                       Display::decimal,
                                       lane_names};
inline constexpr Field enforce_inbound{
    "rdma.smp.port_info.enforce_inbound", "Enforces partitions inbound", {348, 1}, Display::flag};
inline constexpr Field enforce_outbound{
    "rdma.smp.port_info.enforce_outbound", "Enforces partitions outbound", {349, 1}, Display::flag};
inline constexpr Field mkey_violations{
    "rdma.smp.port_info.mkey_violations", "M_Key violations", {352, 16}};
inline constexpr Field pkey_violations{
    "rdma.smp.port_info.pkey_violations", "P_Key violations", {368, 16}};
inline constexpr Field qkey_violations{
    "rdma.smp.port_info.qkey_violations", "Q_Key violations", {384, 16}};
inline constexpr Field client_reregister{
    "rdma.smp.port_info.client_reregister", "Client reregister", {408, 1}, Display::flag};
inline constexpr Field subnet_timeout{
    "rdma.smp.port_info.subnet_timeout", "Subnet timeout", {411, 5}};
inline constexpr Field extended_speed2_active{"rdma.smp.port_info.extended_speed2_active",
                                              "Extended speed 2",
                                              {449, 2},
                                              Display::decimal,
                                              extended_speed2_names};
inline constexpr Field capabilities2{
    "rdma.smp.port_info.capabilities2", "Capability mask 2", {480, 16}, Display::hex};
inline constexpr Field extended_speed_active{"rdma.smp.port_info.extended_speed_active",
                                             "Extended speed",
                                             {496, 4},
                                             Display::decimal,
                                             extended_speed_names};
inline constexpr const Field* fields[] = {&mkey,
                                          &gid_prefix,
                                          &lid,
                                          &sm_lid,
                                          &capabilities,
                                          &local_port,
                                          &width_enabled,
                                          &width_supported,
                                          &width_active,
                                          &speed_supported,
                                          &state,
                                          &physical_state,
                                          &lmc,
                                          &speed_active,
                                          &speed_enabled,
                                          &neighbor_mtu,
                                          &sm_sl,
                                          &vl_cap,
                                          &mtu_cap,
                                          &hoq_life,
                                          &operational_vls,
                                          &enforce_inbound,
                                          &enforce_outbound,
                                          &mkey_violations,
                                          &pkey_violations,
                                          &qkey_violations,
                                          &client_reregister,
                                          &subnet_timeout,
                                          &extended_speed2_active,
                                          &capabilities2,
                                          &extended_speed_active};
inline constexpr Layout layout{heading("rdma.smp.port_info", "PortInfo"), 64, fields};
/// The low byte of the attribute modifier.
inline constexpr Field port{"rdma.smp.port_info.port", "Port", {0, 8}};
}  // namespace port_info

namespace sm_info {
inline constexpr ValueName state_names[] = {
    {0, "inactive"}, {1, "discovering"}, {2, "standby"}, {3, "master"}};
inline constexpr std::uint32_t handover = 1;
inline constexpr ValueName control_names[] = {
    {handover, "Handover"}, {2, "Acknowledge"}, {3, "Disable"}, {4, "Standby"}, {5, "Discover"}};

inline constexpr Field guid{"rdma.smp.sm_info.guid", "Port GUID", {0, 64}, Display::hex};
inline constexpr Field key{"rdma.smp.sm_info.key", "SM_Key", {64, 64}, Display::hex};
inline constexpr Field activity{"rdma.smp.sm_info.activity", "Activity count", {128, 32}};
inline constexpr Field priority{"rdma.smp.sm_info.priority", "Priority", {160, 4}};
inline constexpr Field state{
    "rdma.smp.sm_info.state", "State", {164, 4}, Display::decimal, state_names};
inline constexpr const Field* fields[] = {&guid, &key, &activity, &priority, &state};
inline constexpr Layout layout{heading("rdma.smp.sm_info", "SMInfo"), 21, fields};
/// The attribute modifier of a Set.
inline constexpr Field control{
    "rdma.smp.sm_info.control", "Control", {0, 32}, Display::decimal, control_names};
}  // namespace sm_info

// A table's fields are repeated for each entry, and their places are computed.
namespace lft {
inline constexpr std::uint32_t block_size = 64;
inline constexpr std::uint8_t no_route = 0xff;

inline constexpr Field block{"rdma.smp.lft.block", "Block", {0, 32}};
inline constexpr Field lid{"rdma.smp.lft.lid", "LID", {0, 32}};
inline constexpr Field port{"rdma.smp.lft.port", "Exit port", {0, 8}};
inline constexpr const Field* fields[] = {&block, &lid, &port};
inline constexpr Layout layout{heading("rdma.smp.lft", "Linear forwarding table"), 64, fields};
}  // namespace lft

namespace pkey_table {
inline constexpr Field block{"rdma.smp.pkey_table.block", "Block", {0, 16}};
inline constexpr Field port{"rdma.smp.pkey_table.port", "Switch port", {0, 16}};
inline constexpr Field pkey{"rdma.smp.pkey_table.pkey", "P_Key", {0, 16}, Display::hex};
inline constexpr const Field* fields[] = {&block, &port, &pkey};
inline constexpr Layout layout{heading("rdma.smp.pkey_table", "P_Key table"), 64, fields};
}  // namespace pkey_table

namespace sl_to_vl {
/// `map` is the attribute's 8 bytes, read big-endian.
constexpr std::uint8_t lane_of(std::uint64_t map, unsigned level) {
  return map >> (60 - 4 * level) & 0xf;
}

inline constexpr Field in_port{"rdma.smp.sl_to_vl.in_port", "Entry port", {0, 8}};
inline constexpr Field out_port{"rdma.smp.sl_to_vl.out_port", "Exit port", {0, 8}};
inline constexpr Field vl{"rdma.smp.sl_to_vl.vl", "Virtual lane, for SL 0 to 15 in turn", {0, 4}};
inline constexpr const Field* fields[] = {&in_port, &out_port, &vl};
inline constexpr Layout layout{heading("rdma.smp.sl_to_vl", "SL-to-VL table"), 8, fields};
}  // namespace sl_to_vl

}  // namespace rdmascope::smp
