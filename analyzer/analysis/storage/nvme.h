// NVMe over Fabrics on RDMA. A command is a SEND of 64 bytes, with any data in the capsule after
// it, and a completion a SEND of 16. All numbers are little-endian.
//
//   command     0 opcode; 1 flags; 2:2 identifier; 4:4 namespace, or 4 the fabrics type;
//               16:8 metadata; 24:16 data descriptor; 40:24 the operation's own words
//   descriptor  24:8 address; 32:3 length; 35:4 key; 39 type. In the capsule, 32:4 is the length
//   completion  0:8 result; 8:2 queue head; 10:2 queue; 12:2 identifier; 14:2 status
#pragma once

#include <cstdint>

#include "analysis/storage/pdu.h"
#include "base/bytes.h"

namespace rdmascope::storage::nvme {

inline constexpr std::uint16_t command_size = 64;
inline constexpr std::uint16_t completion_size = 16;

// Each takes the captured start of a SEND, and its whole length.

/// Whether it is a command beyond reasonable doubt. A completion has too few fixed bits to tell.
bool is_command(Bytes bytes, std::uint32_t length);
Pdu read_command(Bytes bytes, std::uint32_t length);
Pdu read_completion(Bytes bytes, std::uint32_t length);

}  // namespace rdmascope::storage::nvme
