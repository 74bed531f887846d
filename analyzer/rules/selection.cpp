#include "rules/selection.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "rules/job_wording.h"

namespace rdmascope {
namespace {

/// "gpu06" also means "gpu06.example.org", and the node description "gpu06 mlx5_0".
bool answers_to(const std::string& name, const std::string& word) {
  return absl::StartsWithIgnoreCase(name, word) &&
         (name.size() == word.size() || name[word.size()] == '.' || name[word.size()] == ' ');
}

std::set<Address> rdma_addresses(const Facts& facts) {
  std::set<Address> seen;
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo != Cargo::other) seen.insert({traffic.src, traffic.dst});
  }
  for (const auto& entry : facts.subnet.names) seen.insert(Address::lid(entry.first));
  return seen;
}

void select_hosts(const Facts& facts, const Policy& policy, const HostNames& names,
                  Selected& selected) {
  const std::set<Address> seen = rdma_addresses(facts);
  for (const std::string& typed : policy.selection.hosts) {
    const std::string word = printable(typed);
    const std::optional<HostRange> range = HostRange::parse(typed);
    bool found = false;
    const auto consider = [&](const Address& address, bool fits) {
      if (!fits || !seen.contains(address)) return;
      selected.hosts.insert(address);
      found = true;
    };
    for (const Address& address : seen)
      consider(address,
               range ? range->contains(address) : answers_to(names.name_of(address), word));
    for (const auto& [alias, address] : policy.host_aliases)
      consider(address, !range && answers_to(alias, typed));
    if (found) continue;

    std::vector<std::string_view> known;
    for (const auto& [address, name] : names.names) {
      if (seen.contains(address)) known.emplace_back(name);
    }
    selected.unmatched["--host " + word] =
        range           ? "no RDMA packet has that address"
        : known.empty() ? "no host in the capture has a name; give an address, or --hosts-file"
                        : fmt::format("no host in the capture has that name; the nearest is '{}'",
                                      nearest(word, known));
  }
}

void select_streams(const Facts& facts, const Selection& selection, Selected& selected) {
  const auto is_chosen = [&](const Address& host) {
    return selection.hosts.empty() || selected.hosts.contains(host);
  };
  std::set<std::uint32_t> unseen(selection.qps.begin(), selection.qps.end());
  for (const Stream& stream : facts.streams) {
    if (!is_chosen(stream.src) && !is_chosen(stream.dst)) continue;
    bool wanted = selection.qps.empty();
    for (const std::uint32_t qp : selection.qps) {
      if (stream.dst_qp != qp && stream.src_qp != qp) continue;
      wanted = true;
      unseen.erase(qp);
    }
    if (wanted) selected.streams.insert(stream.id);
  }
  for (const std::uint32_t qp : unseen) {
    selected.unmatched[fmt::format("--qp {:#x}", qp)] =
        fmt::format("no stream{} has QP {}", selection.hosts.empty() ? "" : " of those hosts", qp);
  }
  if (!selection.hosts.empty()) return;
  for (const StreamId id : selected.streams)
    selected.hosts.insert({facts.streams[id].src, facts.streams[id].dst});
}

std::string selection_text(const Selection& selection) {
  std::vector<std::string> hosts;
  std::vector<std::string> qps;
  hosts.reserve(selection.hosts.size());
  qps.reserve(selection.qps.size());
  for (const std::string& host : selection.hosts) hosts.push_back(printable(host));
  for (const std::uint32_t qp : selection.qps) qps.push_back(fmt::format("QP {:#08x}", qp));
  return listed(qps) + (qps.empty() || hosts.empty() ? "" : " of ") + listed(hosts);
}

bool concerns_selected(const Finding& finding, const Facts& facts, const Selected& selected) {
  const auto has_host = [&](const Address& host) { return selected.hosts.contains(host); };
  const auto has_stream = [&](StreamId id) { return selected.streams.contains(id); };
  if (std::ranges::any_of(job::hosts_held_up_by(finding, facts), has_host)) return true;
  if (selected.by_qp && !finding.streams.empty())
    return std::ranges::any_of(finding.streams, has_stream);
  if (finding.culprit && std::ranges::any_of(finding.culprit->hosts, has_host)) return true;
  // A finding that names nobody may concern anybody.
  return (finding.hosts.empty() && finding.streams.empty()) ||
         std::ranges::any_of(finding.hosts, has_host) ||
         std::ranges::any_of(finding.streams, has_stream);
}

void keep_selected_findings(std::vector<Finding>& findings, const Facts& facts,
                            const Selected& selected) {
  std::vector<bool> kept(findings.size());
  // Causes come before their symptoms.
  for (std::size_t id = findings.size(); id-- > 0;) {
    if (!kept[id] && !concerns_selected(findings[id], facts, selected)) continue;
    kept[id] = true;
    for (const std::uint32_t cause : findings[id].caused_by) kept[cause] = true;
  }
  std::erase_if(findings, [&](const Finding& finding) { return !kept[finding.id]; });
  std::vector<std::uint32_t> new_ids(kept.size());
  std::uint32_t next = 0;
  for (Finding& finding : findings) {
    new_ids[finding.id] = next;
    finding.id = next++;
    for (std::uint32_t& cause : finding.caused_by) cause = new_ids[cause];
    std::erase_if(finding.streams, [&](StreamId id) { return !selected.streams.contains(id); });
  }
}

}  // namespace

void narrow_diagnosis(const Facts& facts, const Policy& policy, Diagnosis& diagnosis) {
  const Selection& selection = policy.selection;
  if (selection.hosts.empty() && selection.qps.empty()) return;
  Selected selected{.by_qp = !selection.qps.empty(), .description = selection_text(selection)};
  select_hosts(facts, policy, diagnosis.names, selected);
  select_streams(facts, selection, selected);
  keep_selected_findings(diagnosis.findings, facts, selected);
  // The checklist is the fabric's, and would point at findings that are no longer shown.
  diagnosis.checklist.clear();
  if (selected.hosts.empty() || (selected.by_qp && selected.streams.empty())) {
    diagnosis.health_reasons = {
        {Health::unproven,
         fmt::format("The capture holds no traffic of {}.", selected.description)}};
  }
  diagnosis.selected = std::make_shared<const Selected>(std::move(selected));
}

Streams selected_streams(const Streams& streams, const Selected& selected) {
  Streams chosen;
  for (const StreamId id : selected.streams) chosen.push_back(streams[id]);
  return chosen;
}

}  // namespace rdmascope
