// Subnet administration, and the multi-packet protocol under it (IBTA volume 1, 15.2 and 13.6).
#pragma once

#include "wire/field.h"
#include "wire/management/smp.h"

namespace rdmascope::sa {

inline constexpr std::size_t data_at = 56;

namespace id {
enum : std::uint16_t { notice = 0x02, node_record = 0x11, path_record = 0x35 };
}  // namespace id

inline constexpr ValueName attribute_names[] = {
    {0x01, "ClassPortInfo"},    {id::notice, "Notice"},
    {0x03, "InformInfo"},       {id::node_record, "NodeRecord"},
    {0x12, "PortInfoRecord"},   {0x13, "SLtoVLMappingTableRecord"},
    {0x14, "SwitchInfoRecord"}, {0x15, "LinearForwardingTableRecord"},
    {0x18, "SMInfoRecord"},     {0x20, "LinkRecord"},
    {0x30, "GUIDInfoRecord"},   {0x31, "ServiceRecord"},
    {0x33, "P_KeyTableRecord"}, {id::path_record, "PathRecord"},
    {0x38, "MCMemberRecord"},   {0x3a, "MultiPathRecord"}};
inline constexpr std::uint8_t no_records = 3;
inline constexpr ValueName status_names[] = {{0, "Success"},
                                             {1, "No resources"},
                                             {2, "Invalid request"},
                                             {no_records, "No records"},
                                             {4, "Too many records"},
                                             {5, "Invalid GID"},
                                             {6, "Too few components"},
                                             {7, "Denied"}};
inline constexpr std::uint8_t rmpp_data = 1;
inline constexpr ValueName rmpp_type_names[] = {
    {0, "None"}, {rmpp_data, "Data"}, {2, "ACK"}, {3, "Stop"}, {4, "Abort"}};

// These count from the start of the MAD.
inline constexpr Field status{"rdma.sa.status", "Status", {32, 8}, Display::decimal, status_names};
inline constexpr Field attribute{
    "rdma.sa.attribute", "Attribute", {128, 16}, Display::hex, attribute_names};
inline constexpr Field rmpp_type{
    "rdma.sa.rmpp_type", "RMPP type", {200, 8}, Display::decimal, rmpp_type_names};
inline constexpr Field rmpp_last{"rdma.sa.rmpp_last", "Last segment", {213, 1}, Display::flag};
inline constexpr Field rmpp_first{"rdma.sa.rmpp_first", "First segment", {214, 1}, Display::flag};
inline constexpr Field rmpp_active{"rdma.sa.rmpp_active", "RMPP active", {215, 1}, Display::flag};
inline constexpr Field rmpp_segment{"rdma.sa.rmpp_segment", "Segment", {224, 32}};
inline constexpr Field rmpp_length{
    "rdma.sa.rmpp_length", "Payload length, or new window", {256, 32}};
inline constexpr Field key{"rdma.sa.key", "SM_Key", {288, 64}, Display::hex};
inline constexpr Field stride{"rdma.sa.stride", "Record size in 8-byte words", {352, 16}};
inline constexpr Field component_mask{
    "rdma.sa.component_mask", "Component mask", {384, 64}, Display::hex};
inline constexpr const Field* fields[] = {&status,     &attribute,   &rmpp_type,     &rmpp_last,
                                          &rmpp_first, &rmpp_active, &rmpp_segment,  &rmpp_length,
                                          &key,        &stride,      &component_mask};
inline constexpr Layout layout{heading("rdma.sa", "Subnet administration"), 56, fields};

/// False for RMPP's own control packets, and for the later segments of a long answer.
inline bool starts_message(const std::uint8_t* datagram) {
  return !read<rmpp_active>(datagram) ||
         (read<rmpp_type>(datagram) <= rmpp_data && read<rmpp_segment>(datagram) <= 1);
}

// The rest count from the start of a record.
namespace path_record {
inline constexpr ValueName selector_names[] = {
    {0, "Above"}, {1, "Below"}, {2, "Exactly"}, {3, "Best"}};
inline constexpr ValueName rate_names[] = {
    {2, "2.5 Gb/s"},  {3, "10 Gb/s"},   {4, "30 Gb/s"},   {5, "5 Gb/s"},    {6, "20 Gb/s"},
    {7, "40 Gb/s"},   {8, "60 Gb/s"},   {9, "80 Gb/s"},   {10, "120 Gb/s"}, {11, "14 Gb/s"},
    {12, "56 Gb/s"},  {13, "112 Gb/s"}, {14, "168 Gb/s"}, {15, "25 Gb/s"},  {16, "100 Gb/s"},
    {17, "200 Gb/s"}, {18, "300 Gb/s"}, {19, "28 Gb/s"},  {20, "50 Gb/s"},  {21, "400 Gb/s"},
    {22, "600 Gb/s"}, {23, "800 Gb/s"}, {24, "1200 Gb/s"}};

inline constexpr Field service_id{"rdma.sa.path.service_id", "Service ID", {0, 64}, Display::hex};
inline constexpr Field dgid{"rdma.sa.path.dgid", "Destination GID", {64, 128}, Display::gid};
inline constexpr Field sgid{"rdma.sa.path.sgid", "Source GID", {192, 128}, Display::gid};
inline constexpr Field dlid{"rdma.sa.path.dlid", "Destination LID", {320, 16}};
inline constexpr Field slid{"rdma.sa.path.slid", "Source LID", {336, 16}};
inline constexpr Field flow_label{"rdma.sa.path.flow_label", "Flow label", {356, 20}, Display::hex};
inline constexpr Field hop_limit{"rdma.sa.path.hop_limit", "Hop limit", {376, 8}};
inline constexpr Field tclass{"rdma.sa.path.tclass", "Traffic class", {384, 8}};
inline constexpr Field reversible{"rdma.sa.path.reversible", "Reversible", {392, 1}, Display::flag};
inline constexpr Field paths{"rdma.sa.path.paths", "Paths wanted", {393, 7}};
inline constexpr Field pkey{"rdma.sa.path.pkey", "P_Key", {400, 16}, Display::hex};
inline constexpr Field sl{"rdma.sa.path.sl", "Service level", {428, 4}};
inline constexpr Field mtu_selector{
    "rdma.sa.path.mtu_selector", "MTU selector", {432, 2}, Display::decimal, selector_names};
inline constexpr Field mtu{
    "rdma.sa.path.mtu", "MTU", {434, 6}, Display::decimal, smp::port_info::mtu_names};
inline constexpr Field rate_selector{
    "rdma.sa.path.rate_selector", "Rate selector", {440, 2}, Display::decimal, selector_names};
inline constexpr Field rate{"rdma.sa.path.rate", "Rate", {442, 6}, Display::decimal, rate_names};
inline constexpr Field lifetime_selector{"rdma.sa.path.lifetime_selector",
                                         "Packet lifetime selector",
                                         {448, 2},
                                         Display::decimal,
                                         selector_names};
inline constexpr Field lifetime{"rdma.sa.path.lifetime", "Packet lifetime", {450, 6}};
inline constexpr const Field* fields[] = {
    &service_id,        &dgid,    &sgid, &dlid, &slid,         &flow_label, &hop_limit,     &tclass,
    &reversible,        &paths,   &pkey, &sl,   &mtu_selector, &mtu,        &rate_selector, &rate,
    &lifetime_selector, &lifetime};
inline constexpr Layout layout{heading("rdma.sa.path", "PathRecord"), 64, fields};
}  // namespace path_record

namespace node_record {
inline constexpr std::size_t node_info_at = 4;
inline constexpr std::size_t description_at = 44;

inline constexpr Field lid{"rdma.sa.node.lid", "LID", {0, 16}};
inline constexpr const Field* fields[] = {&lid};
inline constexpr Layout layout{heading("rdma.sa.node", "NodeRecord"), 108, fields};
}  // namespace node_record

}  // namespace rdmascope::sa
