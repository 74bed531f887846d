// The congestion loop: marks on the way out, CNPs on the way back, and what the sender did.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/latency.h"
#include "model/observation.h"
#include "model/sightings.h"
#include "wire/address.h"

namespace rdmascope {

/// CNPs in close succession, and the sending rate meanwhile. Rates are in bits a second, leave out
/// paused and idle time, and are 0 where too few packets passed.
struct CnpRun {
  Sightings cnps;
  /// The best that the flow had sustained by the end of the run.
  double best_rate = 0;
  /// From the third CNP to the last.
  double rate_during = 0;
  /// The lowest, until shortly after the last CNP.
  double lowest_rate = 0;
  /// The mean share by which the rate fell from just before a CNP to just after it.
  double cut = 0;
  /// The share of the rate that DCQCN's cuts would leave, were there no recovery between them.
  double modelled_remainder = 1;
  /// The flow had been seen at its own pace for this long before its first mark or CNP.
  Nanos lead_in = 0;
  /// Marks pass the tap, so the rate is that of a queue's exit.
  bool behind_queue = false;
  bool paused = false;
};

/// The data that one host sends to one QP of another, once it has met congestion.
struct CongestedFlow {
  /// Its first mark or CNP.
  Moment since;
  StreamId stream = no_stream;
  Address src;
  Address dst;
  std::uint64_t packets = 0;
  std::uint64_t marks = 0;
  std::uint64_t cnps = 0;
  /// From the first mark not yet answered.
  Durations cnp_delay;
  Durations cnp_gap;
  /// Means over the CNPs around which the rate could be measured. The expected cut is α/2, with
  /// α modelled on the DCQCN paper's constants.
  std::uint64_t cuts_measured = 0;
  double measured_cut = 0;
  double expected_cut = 0;
  /// From a CNP until the rate is back at 90% of what it was before.
  Durations recovery;
  CnpRun longest_run;
};

/// About the least time that DCQCN takes to win back a cut.
inline constexpr Nanos signal_effect = millisecond;

/// The same between two hosts. A NIC may pace CNPs across QPs, so missing ones are judged here.
struct CongestedPair {
  /// Of the data.
  Address src;
  Address dst;
  Moment since;
  Sightings marks;
  Sightings cnps;
  Durations cnp_gap;
  /// The longest succession of marks with no CNP among them.
  Sightings unanswered;
  /// Its duration without its longest gap, which may be a stall.
  Nanos unanswered_for = 0;
  /// RDMA from `dst` to `src`.
  Span return_traffic;
  /// The sequence NAKs in it.
  std::uint64_t return_naks = 0;
  Span data;
  std::uint64_t data_packets = 0;
  /// The time up to its last mark or CNP that lay within `signal_effect` of an earlier one.
  Nanos signalled_for = 0;
  /// A bit for each priority that the data used.
  std::uint8_t priorities = 0;
  /// FECN and BECN stand for CE and CNP.
  bool infiniband = false;
  bool ecn_capable = false;
  /// All data and all ACKs are CE, so the hosts send them that way. Congestion never does that.
  bool born_marked = false;
  /// A router lies between the tap and the sender, or the receiver.
  bool sender_remote = false;
  bool receiver_remote = false;
  std::vector<StreamId> streams;

  std::uint64_t switch_marks() const { return born_marked ? 0 : marks.count; }
  /// Some NICs send a CNP with each sequence NAK, mark or no mark. The margin is for NAKs that the
  /// capture missed.
  bool naks_explain_cnps() const { return !marks && cnps.count <= 2 * return_naks; }
  /// Whether marks, or CNPs that nothing else explains, show that a switch marks this data.
  bool shows_marking() const {
    return switch_marks() != 0 || (!marks && (ecn_capable || infiniband) && !naks_explain_cnps());
  }
  Nanos last_signal() const { return std::max(marks.span.last.time, cnps.span.last.time); }
};

}  // namespace rdmascope
