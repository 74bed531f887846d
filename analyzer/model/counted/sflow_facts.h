// What switches said through sFlow. It is among Facts::conclusions if there was any.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "model/fabric/class_traffic.h"
#include "model/sightings.h"
#include "wire/sflow/sflow.h"

namespace rdmascope {

/// RDMA packets. Each count but `samples` is scaled by the sampling rate.
struct Estimate {
  std::uint64_t samples = 0;
  std::uint64_t packets = 0;
  std::uint64_t bytes = 0;
  std::uint64_t marked = 0;
  std::uint64_t cnps = 0;
  std::uint64_t naks = 0;
  /// Of the datagrams.
  Span span;

  void add(const Estimate& other) {
    samples += other.samples;
    packets += other.packets;
    bytes += other.bytes;
    marked += other.marked;
    cnps += other.cnps;
    naks += other.naks;
    span.include(other.span);
  }
};

struct SwitchPort {
  Address agent;
  std::uint32_t index = sflow::no_port;

  friend auto operator<=>(const SwitchPort&, const SwitchPort&) = default;
};

struct DropSite {
  /// The port by which the packets were to leave or, if the switch does not say, by which they
  /// came.
  SwitchPort port;
  bool is_output = false;
  std::uint32_t reason = 0;

  friend auto operator<=>(const DropSite&, const DropSite&) = default;
};

struct SwitchDrops {
  Sightings notices;
  /// More than the notices if some of those are samples.
  std::uint64_t packets = 0;
  // These hold only the first few.
  std::map<HostPair, std::uint64_t> hosts;
  std::set<std::uint32_t> inputs;
  std::set<std::uint32_t> queues;
};

/// How a port's PFC counters rose.
struct PortPauses {
  /// By sflow::PfcCounter; empty for one that the switch does not keep.
  std::array<std::optional<std::uint64_t>, sflow::pfc_counter_count> rise;
  /// From the first reading to the last.
  Span span;
  /// The readings in which the count of storms had risen.
  Sightings storms;
};

struct SflowFacts {
  std::uint64_t datagrams = 0;
  std::uint64_t packet_samples = 0;
  std::uint64_t rdma_samples = 0;
  std::uint64_t counter_samples = 0;
  std::uint64_t discards = 0;
  std::uint64_t rdma_discards = 0;
  /// In datagrams that are cut short or malformed.
  std::uint64_t unread_samples = 0;
  /// By the gaps in the agents' sequence numbers.
  std::uint64_t lost_datagrams = 0;
  /// Those that the switches say they could not send.
  std::uint64_t lost_samples = 0;
  std::map<Address, std::uint64_t> lost_discards;
  /// Of the RDMA samples.
  std::uint32_t least_rate = 0;
  std::uint32_t most_rate = 0;
  std::set<Address> agents;

  /// A packet counts once, though several switches on its way take samples.
  std::map<HostPair, Estimate> pairs;
  /// The same traffic, by marking.
  std::map<ClassMarking, Estimate> classes;
  std::map<DropSite, SwitchDrops> drops;
  std::map<SwitchPort, PortPauses> pauses;
  /// Printable.
  std::map<SwitchPort, std::string> port_names;
};

}  // namespace rdmascope
