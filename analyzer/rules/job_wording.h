// How findings and reports speak of a job's members.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/job/job_facts.h"
#include "rules/rule.h"

namespace rdmascope::job {

/// "rank 3", "ranks 0 and 1", "position 2", or empty if no record names it.
std::string rank_text(const Job& job, MemberId member);
/// "rank 3 on gpu03 (10.0.0.3)", "gpu03 (10.0.0.3), the host of ranks 6 and 7".
std::string member_text(const Job& job, MemberId member, const Verdicts& out);
std::string hosts_text(const Job& job, std::span<const MemberId> members, const Verdicts& out);
std::string suspect_text(const Job& job, const Suspect& suspect, const Verdicts& out);
std::string capitalised(std::string text);

Json addresses_json(const Job& job, std::span<const MemberId> members);
/// A finding with its subject, hosts, streams and frames, and the suspect's ranks as evidence.
Finding finding_about(const Job& job, const Suspect& suspect, const Verdicts& out);
/// For a finding that finding_about made, all hosts of that job, since they all wait. Else none.
std::vector<Address> hosts_held_up_by(const Finding& finding, const Facts& facts);

}  // namespace rdmascope::job
