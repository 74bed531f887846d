// Pauses by link, sender and priority, and what LLDP says of the links.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "model/fabric/class_traffic.h"
#include "model/fabric/pause_history.h"
#include "model/sightings.h"
#include "wire/flow_control/dcbx.h"
#include "wire/flow_control/pause.h"

namespace rdmascope {

enum class SpeedSource : std::uint8_t { given, interface, traffic, refreshes, assumed };

struct LinkSpeed {
  std::uint64_t bits_per_second = 0;
  SpeedSource source = SpeedSource::assumed;

  bool stated() const { return source == SpeedSource::given || source == SpeedSource::interface; }
};

/// Times from the start of a pause at which late packets are counted.
inline constexpr std::array<Nanos, 8> headroom_steps{
    10 * microsecond,  20 * microsecond,  50 * microsecond, 100 * microsecond,
    200 * microsecond, 500 * microsecond, millisecond,      2 * millisecond};
/// The step beyond the reaction time and cable delay of links inside a building.
inline constexpr std::size_t usual_headroom_step = 1;

/// Traffic that came later than some headroom into pauses.
struct Overrun {
  /// 0 if any sender that the pauses may address did stop.
  std::uint64_t packets = 0;
  /// What its mean rate would have sent in that time.
  double expected = 0;

  bool keeps_going() const { return packets >= 2 && packets >= expected / 4; }
};

/// All that one device asked on one interface for one priority.
struct Pauses {
  std::uint16_t interface = 0;
  /// The congested side. 0 in a capture without Ethernet headers.
  Mac sender = 0;
  /// Or all_priorities.
  std::uint8_t priority = 0;
  Sightings requests;
  std::uint64_t resumes = 0;
  LinkSpeed speed;

  /// Unbroken stretches.
  std::uint64_t stretches = 0;
  Nanos paused = 0;
  /// Of the capture's duration.
  double paused_percent = 0;
  /// Its last moment is the last frame's number and the time at which the pause ended.
  Span longest;
  /// The longest stretch at the slowest speed that the traffic allows.
  Nanos longest_if_slow = 0;
  PauseHistory history;

  /// The RDMA data that the pauses hold or, with an unknown direction, may hold.
  std::vector<ClassId> classes;
  /// Traffic is addressed to the sender's MAC, which shows who is paused.
  bool direction_known = false;
  std::array<Overrun, headroom_steps.size()> overruns{};
  Span late_packets;
  /// On a faster link than inferred, the pauses would have ended before the late packets.
  bool overrun_doubtful = false;
  /// The late packets follow so few requests that a resume missed by the capture explains them.
  bool resumes_may_be_missing = false;
  /// Packets of one-way data that ran through the pauses. With the direction unknown, that data may
  /// travel with the pause frames and not against them, so it is not in `classes`.
  std::uint64_t unplaced_packets = 0;
  /// The longest that any RDMA data came after the start of a pause.
  Nanos slowest_stop = 0;

  /// Whether the data in `classes` waited while it was paused.
  bool holds_data() const {
    return !classes.empty() && !overruns[usual_headroom_step].keeps_going();
  }
};

/// A device, as far as one link shows it.
struct LinkEnd {
  /// 0 when unknown.
  Mac mac = 0;
  /// LLDP's chassis id, if seen.
  std::string chassis;
};

/// A direction of a link that stood still. It refers to nothing else in its capture, so those of
/// several captures can be put in one list.
struct HeldLink {
  /// Traffic that crossed the link, which with its TTL shows the order of links along a route.
  struct Crossing {
    Address src;
    Address dst;
    std::uint8_t ttl = 0;
  };

  /// The file, if it is not the one being judged; printable.
  std::string point;
  /// Its times are on the clock of the file being judged.
  bool aligned = true;
  std::uint16_t interface = 0;
  std::uint8_t priority = 0;
  LinkEnd pauser;
  LinkEnd waiter;
  Span span;
  std::vector<Crossing> crossings;
};

/// The last advertisement of one device on one interface.
struct LldpSpeaker {
  std::uint16_t interface = 0;
  Mac mac = 0;
  Dcbx dcbx;
  Moment last;
  /// When its PFC setting took its present value.
  Moment pfc_since;
};

}  // namespace rdmascope
