#include "rules/incidents/blame.h"

#include <algorithm>

#include "rules/rule.h"

namespace rdmascope {
namespace {

std::string plain_blame(const Culprit& culprit, const HostNames& names) {
  const std::string who = hosts_text(culprit.hosts, names);
  if (culprit.where == Culprit::Where::host) {
    return who.empty() ? "A host, and not the network."
                       : fmt::format("The NIC or software of {}, and not the network.", who);
  }
  return who.empty() ? "The network, and no single host."
                     : fmt::format("A link, switch port or queue that serves {}.", who);
}

/// Whether every pair of hosts that has the symptom is one that the cause is about.
bool accounts_for(const Finding& cause, const Finding& symptom) {
  const std::vector<Address>& blamed = cause.culprit->hosts;
  if (blamed.empty() || cause.folded) return !cause.folded;
  return std::ranges::all_of(symptom.folded_cases, [&](const FindingCase& one) {
    return std::ranges::find_first_of(one.hosts, blamed) != one.hosts.end();
  });
}

/// The cause whose culprit is the symptom's too; null if there is none, or its causes disagree.
const Finding* cause_to_blame(const Finding& symptom, const std::vector<Finding>& findings) {
  const Finding* chosen = nullptr;
  for (const std::uint32_t id : symptom.caused_by) {
    const Finding& cause = findings[id];
    if (!cause.culprit) continue;
    if (chosen != nullptr && chosen->culprit != cause.culprit) return nullptr;
    if (chosen == nullptr) chosen = &cause;
  }
  return chosen != nullptr && accounts_for(*chosen, symptom) ? chosen : nullptr;
}

/// A silence may be of either end, until the job that it stopped shows which one is cut off.
void locate_causes(const Finding& symptom, std::vector<Finding>& findings) {
  if (!symptom.locates_causes || !symptom.culprit) return;
  for (const std::uint32_t id : symptom.caused_by) {
    Finding& cause = findings[id];
    const bool is_silence = find_rule(cause.rule)->grouping.by == Grouping::By::silence;
    const bool has_its_host =
        std::ranges::find_first_of(cause.hosts, symptom.culprit->hosts) != cause.hosts.end();
    if (cause.culprit || !is_silence || !has_its_host || !accounts_for(symptom, cause)) continue;
    cause.culprit = symptom.culprit;
    cause.blame = symptom.blame;
  }
}

}  // namespace

bool blames_only_its_path(const Finding& finding) {
  return finding.hosts.size() == 2 &&
         finding.culprit == Culprit{Culprit::Where::network, finding.hosts};
}

std::string hosts_text(std::span<const Address> hosts, const HostNames& names, std::size_t most) {
  std::vector<std::string> labels;
  labels.reserve(hosts.size());
  for (const Address& host : hosts) labels.push_back(names.label(host));
  return listed(labels, most);
}

std::string blame_of(const Finding& finding, const HostNames& names) {
  if (!finding.blame.empty()) return finding.blame;
  if (finding.culprit) return plain_blame(*finding.culprit, names);
  const Rule* rule = find_rule(finding.rule);
  if (rule == nullptr || rule->blame.empty()) return "This capture cannot tell.";
  const std::vector<Address>& hosts = finding.hosts;
  const bool one_pair = hosts.size() == 2 && finding.folded_cases.size() <= 2;
  return fmt::format(fmt::runtime(rule->blame), one_pair ? names.label(hosts[0]) : "a sender",
                     one_pair ? names.label(hosts[1]) : "its receiver");
}

void settle_blame(std::vector<Finding>& findings, const HostNames& names) {
  for (const Finding& finding : findings) locate_causes(finding, findings);
  for (Finding& finding : findings) {
    const Finding* cause = cause_to_blame(finding, findings);
    // A link that only its sufferers point at gives way to the culprit of a known cause.
    const bool gives_way = cause != nullptr && !cause->culprit->hosts.empty() && finding.culprit &&
                           finding.culprit->where == Culprit::Where::network &&
                           (!finding.folded_cases.empty() || blames_only_its_path(finding));
    if (cause != nullptr && (!finding.culprit || gives_way)) {
      finding.culprit = cause->culprit;
      finding.blame = cause->blame;
    }
    finding.blame = blame_of(finding, names);
  }
}

}  // namespace rdmascope
