// Hosts and pairs of hosts as JSON, CSV and tables.
#pragma once

#include <ostream>
#include <span>
#include <vector>

#include "model/report.h"
#include "report/json/json_place.h"
#include "report/text/layout.h"

namespace rdmascope {

/// An item of a report's `hosts`.
Json host_json(const CaptureReport& capture, const HostTraffic& host);
/// Reads one back, with its rank.
void read_host(const JsonPlace& place, CaptureReport& capture);
/// Those at fault first, then those that waited longest, then the busiest.
Table host_traffic_table(const CaptureReport& capture);

/// What `rdmascope hosts` shows of one capture.
struct HostListing {
  CaptureReport capture;
  std::vector<PairTraffic> pairs;
};

void write_hosts_text(std::span<const HostListing> listings, const TextStyle& style,
                      std::ostream& out);
void write_hosts_json(std::span<const HostListing> listings, std::ostream& out);
void write_hosts_csv(std::span<const HostListing> listings, std::ostream& out);

}  // namespace rdmascope
