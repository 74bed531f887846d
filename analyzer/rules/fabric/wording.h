// How the fabric rules and tables speak of classes, pauses and their traffic.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "rules/fabric/traffic.h"
#include "rules/rule.h"

namespace rdmascope {

/// "DSCP 26", "DSCP 26 and PCP 3", "no DSCP or PCP"
std::string marking_text(const ClassMarking& marking);
/// For Finding::variant.
std::string marking_key(const ClassMarking& marking);
/// "priority 3", "all priorities"
std::string priority_text(std::uint8_t priority);
/// "3", "3 or 4"
std::string codes_text(const CodeSet& codes, std::string_view conjunction = "or");
CodeSet codes_in(unsigned bits);
/// "100 Gb/s", "100 Gb/s, inferred from the traffic"
std::string speed_text(const LinkSpeed& speed);
/// A sentence, with a leading space, for a speed that nobody stated; else empty.
std::string speed_caveat(const LinkSpeed& speed);
/// The MAC, with its LLDP name or its one host where the capture shows them.
std::string device_text(Mac mac, const Facts& facts, const HostNames& names = {});
std::string device_text(Mac mac, const Facts& facts, const Verdicts& out);
/// The host behind a MAC, if all its RDMA comes from one address and has crossed no router.
std::optional<Address> host_behind(Mac mac, const Facts& facts);
/// Blames the host that has this MAC, or else the switch port. `why` follows its name.
void blame_device(Mac mac, std::string_view why, const Facts& facts, const Verdicts& out,
                  Finding& finding);
/// Commands that put an application's traffic on a DSCP.
std::string dscp_commands(std::uint8_t dscp);

/// "frame.number >= 5 && frame.number <= 9"
std::string frames_filter(const Span& span);
/// Selects the pause frames of `pauses` within `span`.
std::string pause_filter(const Pauses& pauses, const Span& span);
/// Selects RDMA packets with the markings of `group` within `span`.
std::string traffic_filter(const TrafficList& group, const Span& span);

/// A finding with the subject, hosts, streams, span, frames and filter of some traffic.
Finding about_traffic(const TrafficList& group, const Verdicts& out);
/// A finding about a device's pauses, with the hosts and streams that they hold.
Finding about_pauses(const Pauses& pauses, const Facts& facts, const Verdicts& out);

}  // namespace rdmascope
