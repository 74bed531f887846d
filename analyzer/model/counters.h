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
};

/// By CounterId.
std::span<const CounterKind> counter_kinds();
const CounterKind& kind_of(CounterId id);
/// Empty for a key that this version lacks.
std::optional<CounterId> counter_with_key(std::string_view key);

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
