// Saves this host's counters, QoS settings and QPs. A snapshot keeps the lines of sysfs and of the
// tools as they were, so that the readers of those forms read it too.
#pragma once

#include <string>
#include <vector>

namespace rdmascope::evidence {

/// The key of a snapshot's JSON object that holds its version.
inline constexpr char snapshot_marker[] = "rdmascope_snapshot";
inline constexpr int snapshot_version = 1;

struct Snapshot {
  std::string json;
  /// What could not be read, and why. The JSON has these too.
  std::vector<std::string> unread;
};

/// `sysfs` is where that is mounted. It changes nothing on the host.
Snapshot take_snapshot(const std::string& sysfs);

}  // namespace rdmascope::evidence
