// The subnet as it stands, and what happened to it. Lists are in the order of the capture, and a
// Moment whose frame is 0 stands for "not seen".
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "model/observation.h"
#include "model/sightings.h"
#include "model/subnet/topology.h"
#include "wire/management/datagram.h"
#include "wire/management/performance.h"

namespace rdmascope {

/// A pause this long in a manager's work ends a sweep.
inline constexpr Nanos sweep_pause = second;

struct LinkOutage {
  PortRef port;
  /// None if the capture never showed the far end.
  PortRef peer;
  /// The trap that announced it.
  Moment trap;
  Moment down;
  Moment up;
  /// Never seen down, but found back in Init after having been Active.
  bool bounced = false;
  /// A PortInfo Set took it down.
  bool ordered = false;
};

/// Trap 128 names a switch, but neither the port nor whether it went up or down.
struct LinkTrap {
  Lid lid = 0;
  /// With its repeats.
  Sightings traps;
  /// A port of this switch was then found newly down, or newly up.
  bool explained = false;
  /// Ports of the switch that were read afterwards, and those of them that were down.
  std::uint32_t ports_read = 0;
  std::uint32_t ports_down = 0;
};

/// Like traps of any other kind.
struct TrapKey {
  std::uint16_t number = 0;
  Lid issuer = 0;
  /// The port at fault.
  std::uint8_t port = 0;
  /// The packet that had a bad key.
  Lid slid = 0;
  Lid dlid = 0;
  std::uint32_t key = 0;

  friend auto operator<=>(const TrapKey&, const TrapKey&) = default;
};

struct LidChange {
  Moment moment;
  PortRef port;
  Lid from = 0;
  Lid to = 0;
  bool by_manager = false;
};

struct LidConflict {
  Lid lid = 0;
  PortRef holder;
  PortRef newcomer;
  Moment holder_seen;
  Moment found;
  /// The manager itself gave the newcomer this LID.
  bool assigned = false;
  /// A Get showed that the newcomer already had it.
  bool was_read = false;
  /// The holder reported the LID again afterwards.
  bool confirmed = false;
  /// The holder had already gone, or moved, or the manager was just renumbering.
  bool refuted = false;
  Moment ended;
  PortRef moved;
  Lid moved_to = 0;
};

/// A port that reported a LID which no port may have.
struct BadLid {
  PortRef port;
  LidRange lids;
  Moment found;
  Moment ended;
  Lid moved_to = 0;
};

struct TableChange {
  NodeId node = no_node;
  FrameNumber frame = 0;
  Lid lid = 0;
  std::uint8_t from = 0;
  std::uint8_t to = 0;
};

/// One round of changes to forwarding tables.
struct TableUpdate {
  Moment trap;
  /// From the first write to the answer to the last.
  Span span;
  std::uint64_t writes = 0;
  /// Writes whose effect is unknown: the block had not been seen before, or is a vendor's.
  std::uint64_t blind_writes = 0;
  /// The manager was handing out first LIDs too.
  bool brings_up = false;
  /// Its part of SubnetModel::table_changes.
  std::size_t first_change = 0;
  std::size_t change_count = 0;
};

/// Where a packet's way through the tables ends.
enum class RouteEnd : std::uint8_t {
  delivered,
  unknown,
  no_entry,
  dead_port,
  wrong_node,
  loop,
  cut_off
};

/// LIDs that fail at one place, in one way.
struct RouteFault {
  RouteEnd kind = RouteEnd::unknown;
  /// The switch and its exit port; for `cut_off`, the port that is down on the near side.
  PortRef place;
  /// Sorted.
  std::vector<Lid> lids;
  /// Who held the first of them.
  PortRef owner;
  /// The exits that the first of them circles through.
  std::vector<PortRef> cycle;
  /// The frame that showed the table entry, or the link down.
  FrameNumber evidence = 0;
  Moment found;
  Moment ended;
};

/// The values are the wire's.
enum class ManagerState : std::uint8_t { inactive, discovering, standby, master, unknown };

struct Manager {
  /// Its port's GUID and LID; either may be unknown, and then 0.
  std::uint64_t guid = 0;
  Lid lid = 0;
  bool local = false;
  std::optional<std::uint8_t> priority;
  ManagerState state = ManagerState::unknown;
  /// Not seen if only ports have named it.
  Moment last_heard;
};

/// An index into SubnetModel::managers.
using ManagerId = std::uint32_t;

struct ManagerChange {
  Moment moment;
  ManagerId manager = 0;
  ManagerState state = ManagerState::unknown;
};

struct Handover {
  ManagerId from = 0;
  ManagerId to = 0;
  /// The old master's SMInfo Set.
  Moment offered;
  Moment taken;
  bool after_loss = false;
};

struct ManagerLoss {
  ManagerId manager = 0;
  Moment last_heard;
  /// SMInfo polls, SA queries and traps.
  Sightings unanswered;
  /// How often it had swept, if its sweeps stopped; else 0.
  Nanos sweep_period = 0;
  /// When it or another took charge again, or else the end of the capture.
  Moment until;
  std::optional<ManagerId> successor;
};

/// A discovery of the fabric, by a manager or a tool.
struct Sweep {
  Span span;
  std::uint64_t requests = 0;
  std::uint64_t sets = 0;
};

struct PortErrors {
  using Values = std::array<std::uint32_t, perf::error_counter_count>;

  Sightings readings;
  Values first{};
  Values last{};
  /// Summed over the readings, so that clearing the counters hides nothing.
  std::array<std::uint64_t, perf::error_counter_count> rise{};
};

struct MadCounts {
  /// Not counting repeats.
  std::uint64_t requests = 0;
  std::uint64_t repeats = 0;
  std::uint64_t answered = 0;
  /// Answers with an error status.
  std::uint64_t refused = 0;
  std::uint64_t packets = 0;
};

/// A path that the subnet administrator was asked for, and did not have.
struct MissingPath {
  Moment moment;
  Lid asker = 0;
  /// 0 if it was asked for by GID.
  Lid dlid = 0;
};

struct SubnetModel {
  Topology topology;
  /// Those whose data or directed route the snap length removed.
  std::uint64_t cut_smps = 0;
  std::vector<Sweep> sweeps;
  std::uint64_t light_sweeps = 0;
  /// From one light sweep to the next; 0 until they show a rhythm.
  Nanos sweep_period = 0;

  std::vector<LinkOutage> link_outages;
  std::vector<LinkTrap> link_traps;
  std::map<TrapKey, Sightings> other_traps;
  std::vector<LidChange> lid_changes;
  std::vector<LidConflict> lid_conflicts;
  std::vector<BadLid> bad_lids;

  std::deque<TableChange> table_changes;
  std::vector<TableUpdate> table_updates;
  std::vector<RouteFault> route_faults;
  /// Faults in tables that the manager may still have been writing when the capture ended.
  std::vector<RouteFault> unsettled_faults;

  std::vector<Manager> managers;
  std::optional<ManagerId> master;
  std::vector<ManagerChange> manager_changes;
  std::vector<Handover> handovers;
  std::vector<ManagerLoss> manager_losses;

  /// By LID and port.
  std::map<std::pair<Lid, std::uint8_t>, PortErrors> port_errors;
  std::vector<MissingPath> missing_paths;
  std::map<MadTopic, MadCounts> traffic;
  /// LID-routed requests, by who asked, who was asked, and the class with its OUI.
  std::map<std::tuple<Lid, Lid, MadTopic>, MadCounts> queries;

  /// The loss that lasts to the end of the capture, if any.
  const ManagerLoss* lasting_loss() const {
    return manager_losses.empty() || manager_losses.back().successor ? nullptr
                                                                     : &manager_losses.back();
  }
};

}  // namespace rdmascope
