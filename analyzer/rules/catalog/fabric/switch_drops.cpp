#include <algorithm>
#include <functional>
#include <set>

#include "rules/fabric/wording.h"
#include "rules/switch_reports.h"

namespace rdmascope::rules {
namespace {

/// Empty for a reason that has no advice of its own.
std::string advice_on_drop(std::uint32_t reason) {
  switch (reason) {
    case 259:
    case 287:
      return "The queue overflowed. If RoCE is meant to be lossless, check that this switch trusts "
             "its DSCP, and has PFC and enough headroom on that priority. Otherwise have ECN mark "
             "earlier, or spread the senders' load.";
    case 260:
      return "Have the queue's RED profile mark with ECN instead of dropping, and check that the "
             "senders' packets are ECN-capable.";
    case 261:
      return "Raise or remove the shaper or policer that RoCE's class passes on this port.";
    case 4:
    case 262:
      return "Raise the MTU of this switch's ports to that of the hosts, or lower the hosts' MTU.";
    case 9:
    case 10:
    case 13:
    case 258:
      return "Find the ACL entry whose counter rises on this switch, and permit RDMA (UDP 4791 for "
             "RoCEv2) between these hosts.";
    case 257:
      return "Look for a routing loop towards the receiver, or a hop limit that the sender sets "
             "too "
             "low.";
    case 0:
    case 1:
    case 6:
    case 7:
    case 269:
    case 279:
    case 292:
    case 306:
      return "Check this switch's route and its ARP or neighbour entry for the receiver.";
    case 264:
    case 265:
    case 301:
      return "Make the VLANs of this port match those that the hosts use.";
    default:
      return {};
  }
}

std::string drop_place_text(const DropSite& site, const SflowFacts& sflow) {
  if (site.port.index == sflow::no_port) return "at a port that it does not name";
  return (site.is_output ? "bound for " : "that came in on ") + switch_port_text(site.port, sflow);
}

/// Adds the hosts, the worst pair first, and returns a sentence on them with a leading space.
std::string add_dropped_hosts(const SwitchDrops& drops, const Verdicts& out, Finding& finding) {
  std::vector<std::pair<HostPair, std::uint64_t>> pairs(drops.hosts.begin(), drops.hosts.end());
  std::ranges::stable_sort(pairs, std::greater{}, [](const auto& pair) { return pair.second; });
  std::vector<std::string> texts;
  for (const auto& [hosts, count] : pairs) {
    for (const Address& host : {hosts.first, hosts.second}) {
      if (std::ranges::count(finding.hosts, host) == 0) finding.hosts.push_back(host);
    }
    texts.push_back(fmt::format("{} → {}{}", out.host(hosts.first), out.host(hosts.second),
                                pairs.size() > 1 ? fmt::format(" ({})", grouped(count)) : ""));
  }
  return texts.empty() ? "" : fmt::format(" The traffic was {}.", listed(texts, 3));
}

/// A full queue serves the one host that all its drops were for. Other reasons point at no host.
std::vector<Address> hosts_served_at(const DropSite& site, const SwitchDrops& drops) {
  constexpr std::uint32_t reasons_of_queues[] = {259, 260, 261, 287};
  std::set<Address> receivers;
  for (const auto& [pair, count] : drops.hosts) receivers.insert(pair.second);
  if (receivers.size() != 1 || std::ranges::count(reasons_of_queues, site.reason) == 0) return {};
  return {*receivers.begin()};
}

Finding switch_drop_finding(const DropSite& site, const SwitchDrops& drops, const SflowFacts& sflow,
                            const Verdicts& out) {
  const std::string name = out.host(site.port.agent);
  const std::string reason = drop_reason_text(site.reason);
  const bool has_port = site.port.index != sflow::no_port;
  const bool sampled = drops.packets != drops.notices.count;
  Finding finding;
  finding.subject = "switch " + name + (has_port ? ", " + switch_port_text(site.port, sflow) : "");
  finding.identify_by(fmt::format("switch={}/{}={}/reason={}", site.port.agent.text(),
                                  site.is_output ? "output" : "input", site.port.index,
                                  site.reason));
  finding.cite(drops.notices);
  finding.summary = fmt::format("Switch {} dropped {}{} {}, and gives the reason \"{}\".", name,
                                sampled ? "about " : "", counted(drops.packets, "RDMA packet"),
                                drop_place_text(site, sflow), reason);
  finding.summary += add_dropped_hosts(drops, out, finding);
  finding.summary +=
      fmt::format(" It sent {} {}", counted(drops.notices.count, sampled ? "sample" : "notice"),
                  out.when(drops.notices.span));
  finding.summary +=
      drops.queues.size() == 1 ? fmt::format(", for queue {}.", *drops.queues.begin()) : ".";
  const auto lost = sflow.lost_discards.find(site.port.agent);
  if (lost != sflow.lost_discards.end()) {
    finding.summary += fmt::format(" The switch had no means to report {}, of any port or traffic.",
                                   counted(lost->second, "more drop"));
  }
  finding.filter = "rdma.sflow.rdma_drop && " + frames_filter(finding.span);
  finding.advice = advice_on_drop(site.reason);
  finding.blame_network(hosts_served_at(site, drops));
  finding.blame = fmt::format("Switch {}{}, by its own report.", name,
                              has_port ? ", at " + switch_port_text(site.port, sflow) : "");
  finding.evidence = {{"switch", site.port.agent.text()},
                      {"port", has_port ? Json(site.port.index) : Json()},
                      {"direction", site.is_output ? "output" : "input"},
                      {"reason", reason},
                      {"code", site.reason},
                      {"notices", drops.notices.count},
                      {"packets", drops.packets},
                      {"input_ports", drops.inputs},
                      {"queues", drops.queues}};
  return finding;
}

void check_switch_drops(const Facts& facts, const Policy&, Verdicts& out) {
  const auto* sflow = facts.find<SflowFacts>();
  if (sflow == nullptr) return;
  std::vector<Finding> findings;
  for (const auto& [site, drops] : sflow->drops) {
    if (static_cast<double>(drops.packets) >= out.threshold("min_packets"))
      findings.push_back(switch_drop_finding(site, drops, *sflow, out));
  }
  std::ranges::stable_sort(findings, std::greater{}, [](const Finding& finding) {
    return finding.evidence["packets"].get<std::uint64_t>();
  });
  for (Finding& finding : findings) out.add(std::move(finding));
  if (sflow->discards == 0 && sflow->drops.empty()) {
    out.inconclusive(
        "The sFlow holds no drop notice. Either nothing was dropped, or the switches are not set "
        "to "
        "report drops.");
  }
}

}  // namespace

extern const Rule switch_drops{
    .id = "switch-drops",
    .severity = Severity::warning,
    .meaning = "A switch reported, through sFlow, that it dropped RDMA packets.",
    .details =
        "Reads sFlow's drop notices, and packet samples that are marked as discarded with a "
        "reason. "
        "There is a finding for each switch, port and reason. The port is an SNMP ifIndex: the one "
        "by which the packet was to leave or, if the switch does not say, the one by which it "
        "came. "
        "Switches limit the rate of their notices, so the count is a lower bound. Drops of other "
        "traffic raise nothing.",
    .advice =
        "Look up the reason in the switch's own drop counters or log, for this port and these "
        "hosts.",
    .blame = "The switch that reports the drops.",
    .thresholds = {{"min_packets", 1,
                    "Fewer drops than this, for one port and reason, are passed over."}},
    .explains = {"packet-loss", "ack-timeout", "retransmission-storm", "no-response", "outage",
                 "mtu-mismatch"},
    .reads = topic::sflow,
    .check = check_switch_drops};

}  // namespace rdmascope::rules
