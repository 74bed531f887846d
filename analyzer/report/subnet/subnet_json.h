#pragma once

#include "rules/finding.h"
#include "track/subnet/routes.h"
#include "track/subnet/subnet_model.h"

namespace rdmascope {

/// The "subnet" object of the JSON report. `only_switch` limits the tables and their changes to
/// one.
Json subnet_json(const SubnetModel& model, Nanos start, NodeId only_switch = no_node);
Json route_json(const Topology& topology, const Route& route, Lid from, Lid to);

}  // namespace rdmascope
