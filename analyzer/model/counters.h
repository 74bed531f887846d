// The counters that can confirm a finding, and what each driver calls them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "wire/address.h"

namespace rdmascope {

/// An event that a host or a port counts.
enum class CounterId : std::uint8_t {
  out_of_sequence,
  sequence_naks_received,
  implied_naks,
  ack_timeouts,
  adaptive_resends,
  duplicate_requests,
  no_receive_buffer,
  rnr_naks_received,
  invalid_request_naks,
  remote_access_naks,
  failed_requests,
  bad_icrcs,
  ce_received,
  cnps_sent,
  cnps_handled,
  cnps_ignored,
  pause_time_sent,
  pauses_received,
  ethernet_link_downs,
  port_receive_errors,
  bad_pkeys,
  pkey_violations,
  cm_request_retries,
  cm_reply_retries,
  cm_lookup_retries,
  cm_rejects_received,
  cm_lookup_replies_received,
  tcp_resends,
  packets_received,
  retries_exhausted,
  rnr_retries_exhausted,
  remote_operation_naks,
  access_refusals,
  qkey_violations,
  pauses_sent,
  pause_time_received,
  pause_ends_received,
  global_pauses_sent,
  global_pauses_received,
  nic_pause_storms,
  watchdog_storms,
  watchdog_drops,
  priority_discards,
  port_discards,
  bad_frames,
  symbol_errors,
  link_recoveries,
  link_downs,
  link_integrity_errors,
  buffer_overruns,
  transmit_discards,
  transmit_waits,
  flushed_requests,
  length_refusals,
  host_buffer_discards,
  host_congestion_discards,
  /// A field of InfiniBand's PortCounters, under the name that perfquery prints.
  port_counter,
};

inline constexpr std::array<std::string_view, 4> counter_drivers{"mlx5", "bnxt_re", "irdma", "rxe"};

struct CounterKind {
  CounterId id;
  /// The id in a JSON report.
  std::string_view key;
  std::string_view meaning;
  /// Where to read it.
  std::string_view source;
  /// By `counter_drivers`; empty where a driver has none. "{}" stands for a priority.
  std::array<std::string_view, counter_drivers.size()> names;
  /// What node_exporter, SONiC and other versions of the drivers call it.
  std::array<std::string_view, 3> other_names{};
  /// Its width, if it stops at its greatest value as InfiniBand's port counters do; otherwise 0.
  std::uint8_t saturating_bits = 0;
};

/// By CounterId.
std::span<const CounterKind> counter_kinds();
const CounterKind& kind_of(CounterId id);
/// Empty for a key that this version lacks.
std::optional<CounterId> counter_with_key(std::string_view key);

/// What the user's counter files say of a Counter.
struct CounterCheck {
  /// The increase. Absent if the files lack the counter or cannot tell.
  std::optional<std::uint64_t> observed;
  /// Whether that bears the finding out.
  std::optional<bool> agrees;
  /// The counter was reset or has saturated, so the true increase may be greater.
  bool at_least = false;
  /// Its name in the files.
  std::string read_as;
};

/// A counter that the events of a finding would raise, and where to read it.
struct Counter {
  /// Absent only in a report of another release.
  std::optional<CounterId> id;
  /// As mlx5 calls it.
  std::string name;
  /// A host's label, or a port in words.
  std::string host;
  std::optional<Address> address;
  std::optional<std::uint8_t> priority;
  /// The events may raise this counter instead of the one before it.
  bool alternative = false;
  /// Present only if counter files were given.
  std::optional<CounterCheck> check;

  static Counter at(CounterId id, std::string place, std::optional<std::uint8_t> priority = {});
  /// Marks it as an `alternative`.
  Counter instead() && {
    alternative = true;
    return std::move(*this);
  }
  /// Empty if that driver, an index into `counter_drivers`, has no such counter.
  std::string name_in(std::size_t driver) const;
};

}  // namespace rdmascope
