// NFS in RPC-over-RDMA version 1 (RFC 8166). Each SEND starts with an XID, the version, the
// credits and a type. Three lists of chunks follow, which name the client's buffers, and then the
// RPC message (RFC 5531), unless it travels in a chunk itself.
#pragma once

#include <cstdint>
#include <optional>

#include "analysis/storage/pdu.h"
#include "base/bytes.h"

namespace rdmascope::storage::nfs {

/// Enough for long chunk lists, the largest credential and the first operations of a COMPOUND.
inline constexpr std::uint16_t wanted_bytes = 1024;

/// Who sent a message.
enum class Sender : std::uint8_t { not_rpc, unknown, client };

/// Each of these takes the captured start of a message.
Sender probe(Bytes send);
/// `from_client` decides what a message is whose RPC header is out of sight.
Pdu read_send(Bytes send, bool from_client);
/// For the data of an RDMA READ or WRITE, which may be a whole call or reply.
Pdu read_chunk(Bytes data);
/// Where a reply has its status depends on the call. Absent if that place was cut off.
std::optional<std::uint32_t> status_of(const Pdu& reply, const Operation& operation,
                                       Wrapping wrapping);

}  // namespace rdmascope::storage::nfs
