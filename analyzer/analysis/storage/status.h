// What the status of a completion means.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "analysis/storage/command.h"

namespace rdmascope::storage {

struct StatusMeaning {
  enum Kind : std::uint8_t {
    /// The target, or what lies behind it, could not do what it should.
    fault,
    media,
    no_space,
    /// The target does not accept the initiator, or no longer knows its session or file.
    access,
    /// The volume is served by another path or server.
    path,
    bad_request,
    /// The same, but what a host that probes for features must expect.
    unsupported,
    /// Applications cause it in their normal work.
    routine,
  };
  std::uint32_t status = 0;
  std::string_view words;
  Kind kind = fault;
  /// NFS's name for it, without the prefix.
  std::string_view symbol = {};
};

// Statuses of the layers below NFS, which share its numbers by being added to these.
inline constexpr std::uint32_t rpc_accept_error = 0x10000;
inline constexpr std::uint32_t rpc_denial = 0x20000;
inline constexpr std::uint32_t rpc_rdma_error = 0x30000;

/// An NVMe status is its code type times 256, plus its code.
StatusMeaning meaning_of(Protocol protocol, const Operation& operation, std::uint32_t status);
bool is_routine(Protocol protocol, const Operation& operation, std::uint32_t status);
/// "unrecovered read error (0x281)", "no such file or directory (NOENT)"
std::string status_text(Protocol protocol, const Operation& operation, std::uint32_t status);
/// The same, or for a command with no status its outcome.
std::string status_text(const Command& command);

}  // namespace rdmascope::storage
