// What a parser reads from one RDMA message.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>

#include "analysis/storage/command.h"

namespace rdmascope::storage {

/// Memory of the initiator that the target may read or write for a command.
struct RemoteBuffer {
  std::uint64_t address = 0;
  std::uint32_t rkey = 0;
  std::uint32_t length = 0;
};

/// How RPCSEC_GSS wraps the bodies of a call and of its reply.
enum class Wrapping : std::uint8_t { none, checksummed, encrypted };

struct Pdu {
  enum class Kind : std::uint8_t {
    /// A command or a completion may hide in it.
    unreadable,
    command,
    completion,
    /// Data, or whatever else is neither.
    other,
  };
  Kind kind = Kind::unreadable;
  /// Its RPC message travels in a chunk, not in this SEND.
  bool body_in_chunk = false;
  /// Of an NVMe opcode that both kinds of queue have, which meaning its fields suggest.
  bool looks_admin = false;
  /// Set where it proves which kind of NVMe queue it is on.
  std::optional<bool> on_admin_queue;
  Wrapping wrapping = Wrapping::none;
  std::uint32_t id = 0;
  /// How many commands the initiator may have outstanding from now on; 0 if it does not say.
  std::uint32_t credits = 0;

  // A command has these.
  std::uint32_t bytes = 0;
  const Operation* operation = nullptr;
  /// Its meaning on an NVMe admin queue, if that is another.
  const Operation* admin_operation = nullptr;
  std::optional<BlockAddress> address;
  absl::InlinedVector<RemoteBuffer, 1> buffers;

  // A completion has these. A status is absent if it was cut off.
  std::optional<std::uint32_t> status;
  /// The status, if the call turns out to be checksummed.
  std::optional<std::uint32_t> checksummed_status;
  /// The RPC layer accepted the call, so the status is that of NFS.
  bool accepted = false;
};

}  // namespace rdmascope::storage
