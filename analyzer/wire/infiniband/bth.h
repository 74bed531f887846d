// Base Transport Header (IBTA volume 1, 9.2).
#pragma once

#include "wire/field.h"
#include "wire/infiniband/opcode.h"

namespace rdmascope {

/// QP 0 and QP 1 carry management datagrams.
constexpr bool is_management_qp(std::uint32_t qp) { return qp <= 1; }
inline constexpr std::uint32_t largest_mtu = 4096;
inline constexpr std::uint32_t smallest_mtu = 256;

namespace bth {
inline constexpr Field opcode{"rdma.bth.opcode", "Opcode", {0, 8}, Display::decimal, opcode_names};
inline constexpr Field solicited{"rdma.bth.solicited", "Solicited event", {8, 1}, Display::flag};
inline constexpr Field migrated{"rdma.bth.mig_req", "Migration state", {9, 1}, Display::flag};
inline constexpr Field pad_count{"rdma.bth.pad_count", "Pad count", {10, 2}};
inline constexpr Field version{"rdma.bth.version", "Header version", {12, 4}};
inline constexpr Field pkey{"rdma.bth.pkey", "Partition key", {16, 16}, Display::hex};
inline constexpr Field fecn{
    "rdma.bth.fecn", "Forward congestion notification", {32, 1}, Display::flag};
inline constexpr Field becn{
    "rdma.bth.becn", "Backward congestion notification", {33, 1}, Display::flag};
inline constexpr Field dest_qp{"rdma.bth.dest_qp", "Destination QP", {40, 24}, Display::hex};
inline constexpr Field ack_req{"rdma.bth.ack_req", "Acknowledge request", {64, 1}, Display::flag};
inline constexpr Field psn{"rdma.bth.psn", "Packet sequence number", {72, 24}};
inline constexpr const Field* fields[] = {&opcode,  &solicited, &migrated, &pad_count,
                                          &version, &pkey,      &fecn,     &becn,
                                          &dest_qp, &ack_req,   &psn};
inline constexpr Layout layout{heading("rdma.bth", "Base Transport Header"), 12, fields};
}  // namespace bth

}  // namespace rdmascope
