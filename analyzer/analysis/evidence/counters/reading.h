// What one host's files say at one moment, whatever their form.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/time.h"
#include "model/counters.h"
#include "model/fabric/fabric_options.h"
#include "wire/address.h"

namespace rdmascope::evidence {

/// Where a file names no device, its counters get "#1", and those of the next such table "#2".
inline bool is_unnamed(const std::string& device) { return device.starts_with('#'); }

struct SampleKey {
  /// The key of a known counter's kind, or else the name in the file.
  std::string counter;
  std::optional<std::uint8_t> priority;
  /// "mlx5_0/1", "eth0" or a switch's port.
  std::string device;

  friend auto operator<=>(const SampleKey&, const SampleKey&) = default;
};

struct Sample {
  /// Absent for a count of traffic, which is kept only since it shows which reading is the later.
  std::optional<CounterId> id;
  /// As the file has it, made printable.
  std::string name;
  std::uint64_t value = 0;
};

struct DeviceSettings {
  std::set<Address> addresses;
  /// The network interface beneath an RDMA port.
  std::string interface;
  /// The priorities that have PFC on.
  std::optional<std::set<std::uint8_t>> pfc;
  std::map<std::uint8_t, std::uint8_t> dscp_to_priority;
  Trust trust = Trust::unknown;
};

/// A line of `rdma resource show qp`.
struct ListedQp {
  std::string device;
  std::uint32_t local = 0;
  std::optional<std::uint32_t> remote;
  std::string state;
  std::optional<std::uint64_t> pid;
  std::string process;
};

/// All its text is printable.
struct Reading {
  std::map<SampleKey, Sample> samples;
  std::map<std::string, DeviceSettings> devices;
  std::vector<ListedQp> qps;
  /// SONiC's watchdog table leaves out the queues whose counts are all zero.
  bool has_watchdog_table = false;
  /// The ports and priorities on which the watchdog has not yet seen a storm end.
  std::set<std::pair<std::string, std::uint8_t>> stormed;
  std::optional<Nanos> time;
  /// A snapshot has these.
  std::string host_name;
  std::string boot_id;
  /// What was passed over, each with its file, its place and the cause.
  std::vector<std::string> problems;
};

}  // namespace rdmascope::evidence
