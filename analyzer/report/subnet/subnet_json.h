#pragma once

#include <ostream>

#include "model/finding.h"
#include "model/subnet/routes.h"
#include "model/subnet/subnet_model.h"

namespace rdmascope {

/// Writes the "subnet" object of the JSON report, with the members of `extras` at its end.
/// `only_switch` limits the tables and their changes to one.
void write_subnet_json(const SubnetModel& model, Nanos start, NodeId only_switch,
                       const Json& extras, std::ostream& out);
Json route_json(const Topology& topology, const Route& route, Lid from, Lid to);

}  // namespace rdmascope
