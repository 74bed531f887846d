// Local and Global Route Headers (IBTA volume 1, 7.7 and 8.3).
#pragma once

#include "wire/field.h"

namespace rdmascope {

namespace lrh {
enum NextHeader : std::uint8_t { raw, raw_ipv6, local, global };
inline constexpr ValueName next_header_names[] = {
    {raw, "Raw"}, {raw_ipv6, "Raw IPv6"}, {local, "BTH"}, {global, "GRH"}};

inline constexpr Field vl{"rdma.lrh.vl", "Virtual lane", {0, 4}};
inline constexpr Field version{"rdma.lrh.version", "Link version", {4, 4}};
inline constexpr Field sl{"rdma.lrh.sl", "Service level", {8, 4}};
inline constexpr Field lnh{
    "rdma.lrh.lnh", "Next header", {14, 2}, Display::decimal, next_header_names};
inline constexpr Field dlid{"rdma.lrh.dlid", "Destination LID", {16, 16}};
inline constexpr Field length{"rdma.lrh.length", "Packet length in 4-byte words", {37, 11}};
inline constexpr Field slid{"rdma.lrh.slid", "Source LID", {48, 16}};
inline constexpr const Field* fields[] = {&vl, &version, &sl, &lnh, &dlid, &length, &slid};
inline constexpr Layout layout{heading("rdma.lrh", "Local Route Header"), 8, fields};
}  // namespace lrh

namespace grh {
inline constexpr std::uint8_t bth_follows = 0x1b;

inline constexpr Field version{"rdma.grh.version", "IP version", {0, 4}};
inline constexpr Field tclass{"rdma.grh.tclass", "Traffic class", {4, 8}};
inline constexpr Field flow_label{"rdma.grh.flow_label", "Flow label", {12, 20}, Display::hex};
inline constexpr Field length{"rdma.grh.length", "Payload length", {32, 16}};
inline constexpr Field next_header{"rdma.grh.next_header", "Next header", {48, 8}, Display::hex};
inline constexpr Field hop_limit{"rdma.grh.hop_limit", "Hop limit", {56, 8}};
inline constexpr Field sgid{"rdma.grh.sgid", "Source GID", {64, 128}, Display::gid};
inline constexpr Field dgid{"rdma.grh.dgid", "Destination GID", {192, 128}, Display::gid};
inline constexpr const Field* fields[] = {&version,     &tclass,    &flow_label, &length,
                                          &next_header, &hop_limit, &sgid,       &dgid};
inline constexpr Layout layout{heading("rdma.grh", "Global Route Header"), 40, fields};
}  // namespace grh

}  // namespace rdmascope
