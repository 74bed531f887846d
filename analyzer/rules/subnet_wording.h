// Phrases that the subnet's findings and its timeline share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/subnet/subnet_model.h"
#include "rules/subnet_names.h"

namespace rdmascope {

/// "LID 7", or "LIDs 2, 7 and 12-15". `lids` is sorted.
std::string lids_text(std::span<const Lid> lids);
/// "leaf1 (LID 10) port 19 to spine1 (LID 2) port 1", or the one end that is known.
std::string link_text(const Topology& topology, PortRef port, PortRef peer);
/// "leaf1 port 19 → spine1 port 1 → leaf1"
std::string cycle_text(const Topology& topology, std::span<const PortRef> cycle);
/// A clause: "leaf1 (LID 10) forwards LID 7 to port 19, which is down".
std::string fault_text(const Topology& topology, const RouteFault& fault);
/// "on leaf1, LIDs 2 and 7 moved from port 19 to port 20; on spine1, ...". The switch `first`, if
/// it has changes, leads.
std::string changes_text(const Topology& topology, std::span<const TableChange> changes,
                         NodeId first = no_node);
std::vector<TableChange> changes_of(const SubnetModel& model, const TableUpdate& update);
/// Whether it changed routes, as opposed to filling or rewriting the tables.
bool is_reroute(const TableUpdate& update);

/// For `evidence`: the node's GUID, description and LID, and the port's number; null for none.
Json port_json(const Topology& topology, PortRef ref);
/// For Finding::variant: by GUID where that is known, since LIDs and names change.
std::string port_key(const Topology& topology, PortRef ref);
/// A port, or null for "no route".
Json exit_json(std::uint8_t port);
/// Fills in what `unreachable-lid` and `routing-loop` have in common.
Finding route_finding(const Topology& topology, const RouteFault& fault, Moment end);

/// A table whose latest write was cut would be judged as it was before.
inline constexpr char cut_smps_reason[] =
    "the snap length cut SMPs that may have changed the forwarding tables; capture whole packets";

}  // namespace rdmascope
