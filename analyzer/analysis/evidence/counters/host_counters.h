// What one host counted between two readings.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/evidence/counters/reading.h"
#include "model/host_names.h"

namespace rdmascope::evidence {

struct Rise {
  CounterId id;
  std::optional<std::uint8_t> priority;
  /// As the files have it.
  std::string name;
  std::uint64_t count = 0;
  /// The counter was reset or has saturated.
  bool at_least = false;
  /// In a sum, the devices on which it rose.
  std::vector<std::string> devices;

  bool is_zero() const { return count == 0 && !at_least; }
};

/// HOST[/DEVICE]=BEFORE,AFTER
struct CounterFiles {
  std::string host;
  /// Empty for all.
  std::string device;
  std::string before;
  std::string after;
};

/// Its text is printable.
struct HostCounters {
  /// As the user gave it.
  std::string host;
  /// The user's, or else the snapshot's. It may be empty.
  std::string name;
  /// The one that the user gave comes first, then those of its ports.
  std::vector<Address> addresses;
  /// One for each counter and device.
  std::vector<Rise> rises;
  std::map<std::string, DeviceSettings> devices;
  std::vector<ListedQp> qps;
  std::set<std::pair<std::string, std::uint8_t>> stormed;
  /// The times of the two readings, if the files have them.
  std::optional<std::pair<Nanos, Nanos>> interval;
  /// What was odd about the files and how it was taken, a sentence each.
  std::vector<std::string> notes;
  /// Some of what the files should show is unknown.
  bool incomplete = false;

  /// The sum over its devices, or over those that carry `address` if the files say which do. With
  /// no priority, over all of them. Absent if the files lack the counter.
  std::optional<Rise> total(CounterId id, std::optional<std::uint8_t> priority = {},
                            std::optional<Address> address = {}) const;
  /// The QoS settings that apply to `address`; null if they are unknown.
  const DeviceSettings* settings_for(const Address& address) const;
  /// `addresses`, and those that bear its name.
  std::vector<Address> addresses_among(const HostNames& names) const;
  /// "gpu01 (192.0.2.1)"
  std::string label(const HostNames& names) const;
};

/// Throws InputError if the two cannot be compared at all.
HostCounters compare_readings(const CounterFiles& files, Reading before, Reading after);
/// Adds the result of other files about the same host.
void merge_into(HostCounters& host, HostCounters more);

/// Whether two names are one host's, as "gpu01", "GPU01.example.org" and "gpu01 HCA-1" are.
bool same_host_name(std::string_view a, std::string_view b);

}  // namespace rdmascope::evidence
