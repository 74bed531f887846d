// The link-level flow-control packet (IBTA volume 1, 7.9.4). Blocks are 64 bytes, modulo 4096.
#pragma once

#include "wire/field.h"

namespace rdmascope::link_flow_control {

inline constexpr ValueName operand_names[] = {{0, "Normal"}, {1, "Initialisation"}};

inline constexpr Field operand{
    "rdma.link.operand", "Operand", {0, 4}, Display::decimal, operand_names};
inline constexpr Field fctbs{"rdma.link.fctbs", "Total blocks sent", {4, 12}};
inline constexpr Field vl{"rdma.link.vl", "Virtual lane", {16, 4}};
inline constexpr Field fccl{"rdma.link.fccl", "Credit limit", {20, 12}};
inline constexpr Field lpcrc{"rdma.link.lpcrc", "Link packet CRC", {32, 16}, Display::hex};
inline constexpr const Field* fields[] = {&operand, &fctbs, &vl, &fccl, &lpcrc};
inline constexpr Layout layout{heading("rdma.link", "Link flow control"), 6, fields};

}  // namespace rdmascope::link_flow_control
