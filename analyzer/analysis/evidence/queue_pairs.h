// Joins the QPs that hosts and logs list to the streams of a capture.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/evidence/evidence.h"
#include "model/known_connections.h"
#include "model/stream.h"

namespace rdmascope::evidence {

struct OwnedQp {
  Address address;
  std::uint32_t qp = 0;
  std::optional<std::uint32_t> remote_qp;
  /// The host's name, and the process's; either may be empty.
  std::string host;
  std::string process;
  std::optional<std::uint64_t> pid;
  std::optional<std::uint32_t> rank;
  std::string state;
  /// Those that it sends or receives.
  std::vector<StreamId> streams;
};

struct QpOwners {
  /// The listed QPs of the capture's hosts, by address and number. Those of a host's list are left
  /// out if they have no stream.
  std::vector<OwnedQp> qps;
  /// The streams that the engine left unpaired, as it does when no response comes, and whose source
  /// QP a list tells.
  std::vector<StreamId> settled;
  /// Those that the capture pairs otherwise than a list does. The capture's pairing stands.
  std::vector<StreamId> disputed;
};

/// For the engine's pairing. Null if no host lists a connected QP.
std::shared_ptr<const KnownConnections> known_connections(const Evidence& evidence,
                                                          const HostNames& names);

/// Also gives each stream of `settled` its source QP.
QpOwners find_qp_owners(const Evidence& evidence, const HostNames& names, Streams& streams);

}  // namespace rdmascope::evidence
