// One scenario for each fault and seed.
#pragma once

#include <cstdint>
#include <string>

#include "support/fabric/simulator.h"

namespace rdmascope::test {

enum class Fault {
  none,
  receiver_sends_no_cnp,
  sender_ignores_cnps,
  data_not_ecn_capable,
  switch_does_not_mark,
  dscp_typed_as_tos,
  switch_rewrites_dscp,
  pfc_on_another_priority,
  tcp_in_the_same_queue,
  cnps_in_the_data_class,
  hosts_advertise_other_pfc,
  global_pause,
  pfc_storm,
  sender_ignores_pauses,
  deadlock,
};

/// Indexes into Outcome::taps.
enum Tap { sender_tap, receiver_tap };

/// The seed picks the link speed, MTU, VLAN, IP version, addressing, DCQCN settings and load.
Scenario scenario_of(Fault fault, std::uint32_t seed);
/// The same at 10 Gb/s with the largest packets, which keeps the capture small.
Scenario small_scenario_of(Fault fault, std::uint32_t seed);
/// All taps as the interfaces of one capture.
Trace merged_taps(const Outcome& outcome);

void write_fabric_capture(const std::string& path, Fault fault, std::uint32_t seed, Tap tap);
/// For the benchmark: about this many packets of a healthy 100 Gb/s incast, at the receiver.
void write_incast_capture(const std::string& path, std::uint64_t packets);

}  // namespace rdmascope::test
