// Who is at fault, in words.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/finding.h"

namespace rdmascope {

/// "gpu06 (10.0.0.6) and 10.0.0.7"; past `most`, "and 5 more".
std::string hosts_text(std::span<const Address> hosts, const HostNames& names,
                       std::size_t most = 4);
/// Its culprit is the network between its two hosts, and no part of it in particular.
bool blames_only_its_path(const Finding& finding);
/// The finding's own words, or else the plain ones for its culprit, or else its rule's.
std::string blame_of(const Finding& finding, const HostNames& names);
/// Gives each symptom the culprit of its causes where it has no better, and each finding its words.
/// Causes come before their symptoms.
void settle_blame(std::vector<Finding>& findings, const HostNames& names);

}  // namespace rdmascope
