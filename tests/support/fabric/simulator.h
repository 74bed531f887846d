// A discrete-event model of a RoCE fabric: NICs with go-back-N and DCQCN, switches with ECN, PFC
// and tail drop, and background TCP. It shares no logic with the analyzer, so its log can judge it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "support/trace.h"

namespace rdmascope::test {

/// Whose MACs data and pause frames carry.
enum class Addressing { bridged, routed, routed_with_port_macs };
enum class DcbxForm { none, ieee, cee };

struct Dcqcn {
  /// The least time between CNPs, for each QP or for each pair of hosts.
  Nanos cnp_gap = 50 * microsecond;
  bool paced_by_host = false;
  Nanos alpha_period = 55 * microsecond;
  double alpha_gain = 1.0 / 256;
  Nanos increase_period = 55 * microsecond;
  /// A QP that is back at full rate starts again from α = 1.
  bool forgets_alpha = false;
};

/// As it stands, a healthy incast: hosts 1 to `senders` send to one more host, through one switch.
struct Scenario {
  std::uint32_t seed = 1;
  std::uint64_t link_speed = 25'000'000'000;
  std::uint32_t mtu = 4096;
  Wire wire = Wire::roce_v2;
  std::optional<std::uint16_t> vlan;
  Addressing addressing = Addressing::routed;
  DcbxForm dcbx = DcbxForm::none;
  Dcqcn dcqcn;
  int senders = 4;
  int qps_per_sender = 1;
  /// The receiver pulls the data with READs. These do not recover from loss.
  bool reads = false;
  /// Senders start within this time, and stop at `duration`.
  Nanos stagger = 0;
  Nanos duration = 3 * millisecond;
  Nanos ack_timeout = 4'096 << 14;
  /// A host that also sends bulk TCP to the receiver, if any.
  std::optional<int> tcp_sender;
  std::uint8_t tcp_dscp = 0;

  // Each of these is a fault once changed. A priority is the top three bits of its DSCP.
  std::uint8_t data_dscp = 26;
  std::uint8_t cnp_dscp = 48;
  bool ecn_capable = true;
  bool switch_marks = true;
  bool receiver_notifies = true;
  bool senders_react = true;
  bool senders_obey_pauses = true;
  bool global_pause = false;
  /// A bit for each priority with PFC.
  std::uint8_t switch_lossless = 1 << 3;
  std::uint8_t hosts_advertise = 1 << 3;
  /// From this time on, the switch rewrites the data's DSCP to 28.
  std::optional<Nanos> remark_from;
  /// The receiver stops draining its NIC for this long, a third of the way in.
  Nanos receiver_stall = 0;
  /// In place of the incast, three switches in a ring, whose hosts each send two hops round it.
  bool ring = false;
};

/// One link's capture, and what the simulator knows to have happened there.
struct TapLog {
  Trace trace;
  std::uint64_t marks = 0;
  std::uint64_t cnps = 0;
  /// The most to one QP with none more than 200 µs after the last.
  std::uint64_t longest_cnp_streak = 0;
  /// By QP: when its last CNP came, and the streak that it ended.
  std::map<int, std::pair<Nanos, std::uint64_t>> cnp_streaks;
  std::uint64_t pause_requests = 0;
  /// By the timer of the port that was paused.
  std::uint64_t pauses = 0;
  Nanos paused = 0;
  Nanos longest_pause = 0;
  /// Data sent more than 60 µs into a pause.
  std::uint64_t late_packets = 0;
  std::uint64_t naks = 0;
  std::uint64_t tcp_bytes = 0;
  std::uint64_t data_bytes = 0;
};

struct Outcome {
  /// The first sender's link and the receiver's, or the links of the ring. Frames are cut to 128
  /// bytes.
  std::vector<TapLog> taps;
  std::uint64_t drops = 0;
};

Outcome simulate(const Scenario& scenario);

}  // namespace rdmascope::test
