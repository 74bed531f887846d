#pragma once

#include <ostream>
#include <vector>

#include "model/subnet/subnet_model.h"
#include "report/text/text_report.h"

namespace rdmascope {

/// Leaves out empty tables, but for the first.
void write_titled_tables(const std::vector<Table>& tables, const TextStyle& style,
                         std::ostream& out);
void write_whole_subnet(const CaptureReport& capture, const SubnetModel& model,
                        const TextStyle& style, std::ostream& out);

}  // namespace rdmascope
