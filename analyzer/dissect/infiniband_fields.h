// Fields of an InfiniBand or RoCE packet that belong to no one header.
#pragma once

#include "wire/defect_names.h"
#include "wire/field.h"

namespace rdmascope::packet_field {

inline constexpr Field cnp{"rdma.cnp", "Congestion notification packet", {}, Display::marker};
inline constexpr Field ce{"rdma.ce", "Marked as congested", {}, Display::marker};
inline constexpr Field payload_length{"rdma.payload_length", "Payload length", {0, 32}};
inline constexpr Field malformed{
    "rdma.malformed", "Malformed", {0, 8}, Display::decimal, defect_names};
inline constexpr Field icrc{"rdma.icrc", "Invariant CRC", {0, 32}, Display::hex};
inline constexpr Field icrc_status{
    "rdma.icrc.status", "Invariant CRC status", {0, 8}, Display::decimal, crc_status_names};
inline constexpr Field vcrc{"rdma.vcrc", "Variant CRC", {0, 16}, Display::hex};
inline constexpr Field vcrc_status{
    "rdma.vcrc.status", "Variant CRC status", {0, 8}, Display::decimal, crc_status_names};
inline constexpr const Field* all[] = {&cnp,  &ce,          &payload_length, &malformed,
                                       &icrc, &icrc_status, &vcrc,           &vcrc_status};

}  // namespace rdmascope::packet_field
