// Names an RPC call after the NFS operation that it asks for.
#pragma once

#include <cstdint>

#include "analysis/storage/pdu.h"
#include "analysis/storage/xdr.h"

namespace rdmascope::storage::nfs {

inline constexpr std::uint32_t nfs_program = 100003;
inline constexpr std::uint32_t acl_program = 100227;

struct Procedure {
  std::uint32_t program = 0;
  std::uint32_t version = 0;
  std::uint32_t number = 0;
};

/// For a call whose header is out of sight.
inline constexpr Operation unseen_call{"RPC"};
/// Procedure 0 of any program. Its reply has no status.
inline constexpr Operation null_call{"NULL", Operation::lengthy, /*probes=*/true};

/// Sets the operation and the size of `call`, as far as its arguments were captured.
void read_arguments(const Procedure& procedure, XdrReader arguments, Pdu& call);

}  // namespace rdmascope::storage::nfs
