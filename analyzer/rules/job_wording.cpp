#include "rules/job_wording.h"

#include <algorithm>
#include <cctype>

namespace rdmascope::job {

std::string rank_text(const Job& job, MemberId member) {
  const std::vector<std::uint32_t>& ranks = job.members[member].ranks;
  if (ranks.empty()) return {};
  if (job.numbering != Numbering::ranks) return fmt::format("position {}", ranks[0]);
  std::vector<std::string> numbers(ranks.size());
  std::ranges::transform(ranks, numbers.begin(), [](auto rank) { return std::to_string(rank); });
  return (ranks.size() == 1 ? "rank " : "ranks ") + listed(numbers, 8);
}

std::string hosts_text(const Job& job, std::span<const MemberId> members, const Verdicts& out) {
  std::vector<std::string> labels;
  for (const MemberId member : members) {
    for (const Address& host : job.members[member].hosts) labels.push_back(out.host(host));
  }
  return listed(labels);
}

std::string member_text(const Job& job, MemberId member, const Verdicts& out) {
  std::string hosts = hosts_text(job, {&member, 1}, out);
  const std::size_t ranks = job.members[member].ranks.size();
  if (ranks == 0 || job.numbering != Numbering::ranks) return hosts;
  if (ranks == 1 && !job.hides_ranks) return rank_text(job, member) + " on " + hosts;
  return fmt::format("the host of {} at {}", rank_text(job, member), hosts);
}

std::string suspect_text(const Job& job, const Suspect& suspect, const Verdicts& out) {
  if (suspect.rank)
    return fmt::format("rank {} on {}", *suspect.rank, hosts_text(job, suspect.members, out));
  std::vector<std::string> each;
  each.reserve(suspect.members.size());
  for (const MemberId member : suspect.members) each.push_back(member_text(job, member, out));
  return listed(each);
}

std::string capitalised(std::string text) {
  // A host's name keeps its case.
  if (text.starts_with("rank ") || text.starts_with("the "))
    text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

Json addresses_json(const Job& job, std::span<const MemberId> members) {
  Json list = Json::array();
  for (const MemberId member : members) {
    for (const Address& host : job.members[member].hosts) list.push_back(host.text());
  }
  return list;
}

Finding finding_about(const Job& job, const Suspect& suspect, const Verdicts& out) {
  Finding finding;
  finding.subject = suspect_text(job, suspect, out);
  Json ranks = Json::array();
  for (const MemberId id : suspect.members) {
    const Member& member = job.members[id];
    finding.hosts.insert(finding.hosts.end(), member.hosts.begin(), member.hosts.end());
    if (job.numbering != Numbering::ranks) continue;
    for (const std::uint32_t rank : member.ranks) ranks.push_back(rank);
  }
  finding.streams = suspect.streams;
  finding.span = suspect.span;
  finding.frames = suspect.frames;
  finding.evidence["rank"] = suspect.rank ? Json(*suspect.rank) : Json();
  finding.evidence["ranks"] = suspect.rank ? Json::array({*suspect.rank}) : std::move(ranks);
  return finding;
}

std::vector<Address> hosts_held_up_by(const Finding& finding, const Facts& facts) {
  const auto* found = facts.find<JobFacts>();
  if (found == nullptr || finding.hosts.empty() || !finding.evidence.contains("ranks")) return {};
  for (const Job& job : found->jobs) {
    std::vector<Address> hosts;
    for (const Member& member : job.members)
      hosts.insert(hosts.end(), member.hosts.begin(), member.hosts.end());
    if (std::ranges::count(hosts, finding.hosts[0]) != 0) return hosts;
  }
  return {};
}

}  // namespace rdmascope::job
