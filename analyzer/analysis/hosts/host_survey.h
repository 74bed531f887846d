// A capture's traffic, summed by host and by pair of hosts.
#pragma once

#include <span>
#include <vector>

#include "model/facts.h"
#include "model/host_traffic.h"

namespace rdmascope {

/// One for each direction in which RDMA passed, by sender and then receiver.
std::vector<PairTraffic> traffic_by_pair(const Facts& facts);
/// By address.
std::vector<HostTraffic> traffic_by_host(std::span<const PairTraffic> pairs);

}  // namespace rdmascope
