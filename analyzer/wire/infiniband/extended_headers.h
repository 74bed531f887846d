// The headers that follow the BTH (IBTA volume 1, 9.3).
#pragma once

#include <array>

#include "wire/field.h"
#include "wire/infiniband/opcode.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {

constexpr Layout extended_layout(ExtendedHeader header, const char* name, const char* title,
                                 std::span<const Field* const> fields) {
  return {heading(name, title), extended_header_sizes[header], fields};
}

namespace rdeth {
inline constexpr Field ee_context{
    "rdma.rdeth.ee_context", "End-to-end context", {8, 24}, Display::hex};
inline constexpr const Field* fields[] = {&ee_context};
inline constexpr Layout layout = extended_layout(
    rdeth_header, "rdma.rdeth", "Reliable Datagram Extended Transport Header", fields);
}  // namespace rdeth

namespace deth {
inline constexpr Field qkey{"rdma.deth.qkey", "Queue key", {0, 32}, Display::hex};
inline constexpr Field src_qp{"rdma.deth.src_qp", "Source QP", {40, 24}, Display::hex};
inline constexpr const Field* fields[] = {&qkey, &src_qp};
inline constexpr Layout layout =
    extended_layout(deth_header, "rdma.deth", "Datagram Extended Transport Header", fields);
}  // namespace deth

namespace xrceth {
inline constexpr Field srq{"rdma.xrceth.srq", "Shared receive queue", {8, 24}, Display::hex};
inline constexpr const Field* fields[] = {&srq};
inline constexpr Layout layout =
    extended_layout(xrceth_header, "rdma.xrceth", "XRC Extended Transport Header", fields);
}  // namespace xrceth

namespace feth {
inline constexpr ValueName selectivity_names[] = {{0, "Range"}, {1, "Whole region"}};
inline constexpr ValueName placement_names[] = {
    {1, "Global visibility"}, {2, "Persistence"}, {3, "Global visibility and persistence"}};
inline constexpr Field selectivity{
    "rdma.feth.selectivity", "Selectivity", {26, 2}, Display::decimal, selectivity_names};
inline constexpr Field placement{
    "rdma.feth.placement", "Placement", {28, 4}, Display::decimal, placement_names};
inline constexpr const Field* fields[] = {&selectivity, &placement};
inline constexpr Layout layout =
    extended_layout(feth_header, "rdma.feth", "FLUSH Extended Transport Header", fields);
}  // namespace feth

namespace reth {
inline constexpr Field va{"rdma.reth.va", "Virtual address", {0, 64}, Display::hex};
inline constexpr Field rkey{"rdma.reth.rkey", "Remote key", {64, 32}, Display::hex};
inline constexpr Field length{"rdma.reth.length", "DMA length", {96, 32}};
inline constexpr const Field* fields[] = {&va, &rkey, &length};
inline constexpr Layout layout =
    extended_layout(reth_header, "rdma.reth", "RDMA Extended Transport Header", fields);
}  // namespace reth

namespace atomiceth {
inline constexpr Field va{"rdma.atomiceth.va", "Virtual address", {0, 64}, Display::hex};
inline constexpr Field rkey{"rdma.atomiceth.rkey", "Remote key", {64, 32}, Display::hex};
inline constexpr Field swap_add{"rdma.atomiceth.swap_add", "Swap or add value", {96, 64}};
inline constexpr Field compare{"rdma.atomiceth.compare", "Compare value", {160, 64}};
inline constexpr const Field* fields[] = {&va, &rkey, &swap_add, &compare};
inline constexpr Layout layout =
    extended_layout(atomiceth_header, "rdma.atomiceth", "Atomic Extended Transport Header", fields);
}  // namespace atomiceth

namespace aeth {
inline constexpr Field syndrome{"rdma.aeth.syndrome", "Syndrome", {0, 8}};
inline constexpr Field kind{
    "rdma.aeth.kind", "Kind", {0, 3}, Display::decimal, syndrome_kind_names};
inline constexpr Field msn{"rdma.aeth.msn", "Message sequence number", {8, 24}};
inline constexpr const Field* fields[] = {&syndrome, &kind, &msn};
inline constexpr Layout layout =
    extended_layout(aeth_header, "rdma.aeth", "ACK Extended Transport Header", fields);
// The syndrome's low bits are one of these, by its kind.
inline constexpr Field credit_code{"rdma.aeth.credit_code", "Credit code", {3, 5}};
inline constexpr Field nak_code{
    "rdma.aeth.nak_code", "NAK code", {3, 5}, Display::decimal, nak_code_names};
inline constexpr Field rnr_wait{"rdma.aeth.rnr_wait", "Least wait", {3, 5}, Display::seconds};
}  // namespace aeth

namespace atomicacketh {
inline constexpr Field original{"rdma.atomicacketh.original", "Original value", {0, 64}};
inline constexpr const Field* fields[] = {&original};
inline constexpr Layout layout = extended_layout(atomicacketh_header, "rdma.atomicacketh",
                                                 "Atomic ACK Extended Transport Header", fields);
}  // namespace atomicacketh

namespace immdt {
inline constexpr Field data{"rdma.immdt.data", "Immediate data", {0, 32}, Display::hex};
inline constexpr const Field* fields[] = {&data};
inline constexpr Layout layout =
    extended_layout(immdt_header, "rdma.immdt", "Immediate Data Header", fields);
}  // namespace immdt

namespace ieth {
inline constexpr Field rkey{"rdma.ieth.rkey", "Key to invalidate", {0, 32}, Display::hex};
inline constexpr const Field* fields[] = {&rkey};
inline constexpr Layout layout =
    extended_layout(ieth_header, "rdma.ieth", "Invalidate Extended Transport Header", fields);
}  // namespace ieth

/// NVIDIA's DC transport borrows the RD opcodes. In captures from hardware, 20 bytes stand in for
/// the RDETH and DETH of requests and responses alike. Their layout is not public.
namespace dc {
inline constexpr Field bytes{"rdma.dc.bytes", "Contents", {0, 160}, Display::bytes};
inline constexpr const Field* fields[] = {&bytes};
inline constexpr Layout layout{heading("rdma.dc", "Dynamically Connected header"), 20, fields};

/// `after_bth` is empty if that was not captured. A true RDETH starts with a zero byte.
inline bool follows(const OpcodeInfo& info, Bytes after_bth) {
  return info.transport == Transport::rd && !after_bth.empty() && after_bth[0] != 0;
}
}  // namespace dc

/// By ExtendedHeader.
inline constexpr std::array<const Layout*, extended_header_count> extended_layouts{
    &rdeth::layout,     &deth::layout, &xrceth::layout,       &feth::layout,  &reth::layout,
    &atomiceth::layout, &aeth::layout, &atomicacketh::layout, &immdt::layout, &ieth::layout};

}  // namespace rdmascope
