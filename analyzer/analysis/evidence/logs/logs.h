// What some logs say about RDMA: the errors, and who the processes of the job are.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/evidence/logs/error_kinds.h"
#include "base/time.h"
#include "wire/address.h"

namespace rdmascope::evidence {

/// Who wrote a line. Either part may be unknown: an empty host, or a process of 0.
struct LogAuthor {
  std::string host;
  std::uint64_t pid = 0;
  /// All the threads of a process are one author.
  std::uint64_t thread = 0;

  bool operator==(const LogAuthor& other) const { return host == other.host && pid == other.pid; }
  std::strong_ordering operator<=>(const LogAuthor& other) const {
    return std::tie(host, pid) <=> std::tie(other.host, other.pid);
  }
};

/// An error. Its text is printable.
struct LogEvent {
  /// An index into Logs::files.
  std::size_t file = 0;
  std::uint64_t line = 0;
  /// "nccl", "ucx", "kernel" or "verbs".
  std::string_view source;
  const ErrorKind* kind = nullptr;
  std::string message;
  LogAuthor author;
  /// From the launcher's prefix.
  std::optional<std::uint32_t> launcher_rank;
  /// Only a time that has its zone, or is Unix time.
  std::optional<Nanos> time;
  std::optional<std::uint64_t> vendor_error;
  std::string device;
  std::optional<Address> local_gid;
  std::optional<Address> remote_gid;
  std::optional<Address> remote_lid;
  /// NCCL's "peer": the address of a TCP socket, which is often on another network.
  std::optional<Address> socket_peer;
  std::optional<std::uint32_t> local_qp;
  std::optional<std::uint32_t> remote_qp;
};

struct LogProcess {
  /// In its largest communicator, as NCCL gives it.
  std::optional<std::uint32_t> rank;
  std::uint64_t ranks_in_all = 0;
  std::optional<std::uint32_t> launcher_rank;
  /// The GIDs or LIDs that it uses.
  std::set<Address> addresses;
  std::optional<Address> socket_address;
  std::set<std::pair<Address, std::uint32_t>> qps;
};

struct LogFile {
  /// As the user gave it, so not yet printable.
  std::string path;
  std::uint64_t lines = 0;
  std::uint64_t long_lines = 0;
  std::uint64_t errors = 0;
  /// Of those, how many the caps kept out of Logs::events.
  std::uint64_t errors_left_out = 0;
  /// Why reading stopped early; empty if it did not.
  std::string damage;
};

struct Logs {
  std::vector<LogFile> files;
  /// In the order of the files and their lines.
  std::vector<LogEvent> events;
  std::map<LogAuthor, LogProcess> processes;
  /// A cap kept some processes or QPs out.
  bool roster_capped = false;
};

}  // namespace rdmascope::evidence
