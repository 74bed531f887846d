// The subnet as tables for people.
#pragma once

#include <string>
#include <vector>

#include "model/report.h"
#include "model/subnet/routes.h"
#include "model/subnet/subnet_model.h"

namespace rdmascope {

/// What the management traffic shows, a sentence each.
std::vector<std::string> subnet_overview(const SubnetModel& model);
/// Nodes, links, managers, the timeline and the traffic. A table that is cut to `most_rows` says
/// so in its title. Times count from `start`.
std::vector<Table> subnet_tables(const SubnetModel& model, Nanos start, std::size_t most_rows);
Table timeline_table(const SubnetModel& model, Nanos start, std::size_t most_rows = SIZE_MAX);
/// One switch's routes, and each change to them.
std::vector<Table> switch_tables(const SubnetModel& model, NodeId id);
Table route_table(const Topology& topology, const Route& route, Lid from, Lid to);
/// How the route ends, as a sentence.
std::string route_verdict(const Topology& topology, const Route& route, Lid to);

}  // namespace rdmascope
