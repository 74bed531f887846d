#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/fabric/fabric_options.h"
#include "model/severity.h"
#include "rules/policy/host_range.h"
#include "wire/address.h"

namespace rdmascope {

struct RuleSettings {
  std::optional<Severity> severity;
  std::map<std::string, double, std::less<>> thresholds;
};

enum class CongestionControl : std::uint8_t { dcqcn, none };

/// DSCPs or priorities.
using CodeSet = std::set<std::uint8_t>;

/// How RDMA should travel. An absent value expects nothing.
struct ClassPlan {
  std::optional<CodeSet> data_dscp;
  std::optional<CodeSet> cnp_dscp;
  /// Also allowed for ACKs and light control QPs.
  std::optional<CodeSet> control_dscp;
  std::optional<CodeSet> data_priorities;
  std::optional<CodeSet> cnp_priorities;
  /// Empty for a fabric that is lossy by design.
  std::optional<CodeSet> lossless_priorities;
  std::optional<CongestionControl> congestion_control;
};

/// Replaces the values that it has, for traffic from or to its hosts.
struct PlanException {
  std::vector<HostRange> hosts;
  ClassPlan plan;
};

/// What `[budgets]` and `[required]` can name besides the keys of `totals`.
inline constexpr std::string_view derived_measures[] = {
    "streams",        "payload_bytes", "goodput_gbps",     "retransmitted_percent", "ce_percent",
    "paused_percent", "time_lost_ms",  "longest_pause_us", "ack_latency_p99_us"};

/// A limit on a key of `totals` or on a derived measure.
struct Bound {
  std::string measure;
  double value = 0;
};

/// Excuses findings of one rule.
struct Waiver {
  std::string rule;
  /// Empty for any host.
  std::vector<HostRange> hosts;
  /// As typed, so not yet printable. Never empty.
  std::string reason;
};

/// The part of a capture that a report is to cover. Empty lists leave nothing out.
struct Selection {
  /// Addresses, subnets or names, as typed.
  std::vector<std::string> hosts;
  std::vector<std::uint32_t> qps;
};

/// What a site expects of its fabric.
struct Policy {
  /// Bits a second; 0 when unknown.
  std::uint64_t link_speed = 0;
  Trust trust = Trust::unknown;
  DscpMap dscp_to_priority{};
  ClassPlan plan;
  std::vector<PlanException> exceptions;
  std::map<std::string, RuleSettings, std::less<>> rules;
  std::map<Address, std::string> host_names;
  /// The priorities for which a host has PFC on, from its saved settings and not from the file.
  std::map<Address, CodeSet> host_pfc;
  /// The further names that a hosts file gives.
  std::vector<std::pair<std::string, Address>> host_aliases;
  /// From the command line, never from the file.
  Selection selection;
  /// The most that a capture may show, and the least. Both are sorted by measure.
  std::vector<Bound> budgets;
  std::vector<Bound> required;
  std::vector<Waiver> waivers;
  /// Its file holds no key at all.
  bool is_empty = false;

  /// The plan for traffic between two hosts. Later exceptions override earlier ones.
  ClassPlan plan_for(const Address& a, const Address& b) const;
  FabricOptions fabric_options() const;
};

/// Throws InputError with the file, the line and the cause.
Policy load_policy(const std::string& path);
/// The same for a file's contents. `name` stands for the file in messages.
Policy parse_policy(std::string_view contents, const std::string& name = "policy");
/// Adds the names in a file laid out as /etc/hosts is. The policy's own names stand. Throws
/// InputError with the file, the line and the cause.
void load_hosts_file(const std::string& path, Policy& policy);
/// The same for a file's contents.
void parse_hosts_file(std::string_view contents, const std::string& name, Policy& policy);
/// Reads "100G" or "100 Gb/s" as bits a second. Throws InputError.
std::uint64_t parse_link_speed(const std::string& text);

}  // namespace rdmascope
