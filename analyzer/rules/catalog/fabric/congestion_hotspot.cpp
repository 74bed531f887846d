#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "rules/fabric/hotspots.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

Finding incast_finding(const Incast& incast, const Verdicts& out) {
  const TrafficList traffic = incast.traffic();
  const std::string receiver = out.host(incast.receiver);
  const std::string senders = counted(incast.flows.size(), "host");
  const std::uint64_t signals = incast.signals();
  Finding finding = about_traffic(traffic, out);
  finding.identify_by(incast.receiver.text());
  finding.subject = fmt::format("{} → {}", senders, receiver);
  std::string sign;
  if (incast.sign == Incast::Sign::marks) {
    sign = fmt::format("Their data drew {}.",
                       counted(signals, "congestion mark or CNP", "congestion marks or CNPs"));
  } else if (incast.sign == Incast::Sign::pauses) {
    sign = fmt::format("A switch on the way paused their data for {} of that time.",
                       percent(to_seconds(incast.paused), to_seconds(incast.span.duration())));
  } else {
    sign = fmt::format("At {}, they fill a {} link.", human_rate(wire_rate(traffic)),
                       human_rate(incast.capacity));
  }
  if (incast.sign != Incast::Sign::marks) finding.confidence = Confidence::medium;
  finding.summary = fmt::format("{} sent {} to {} at the same time (an incast), {}. {}", senders,
                                human_bytes(static_cast<double>(incast.bytes())), receiver,
                                out.when(incast.span), sign);
  finding.blame_network({incast.receiver});
  finding.blame = fmt::format(
      "The switch port towards {}, on which the senders converge. It is overloaded, which is no "
      "defect of the host or its link.",
      receiver);
  finding.advice = fmt::format(
      "If the job is too slow, have fewer hosts send to {} at once, or spread that load over more "
      "hosts or NICs. {}",
      receiver,
      incast.sign == Incast::Sign::marks
          ? "Keep ECN on, so that the senders slow down before PFC holds up other traffic."
          : "Check that ECN marks this queue, unless another congestion control runs: without "
            "one, PFC holds up other traffic.");
  finding.evidence = {{"kind", "incast"},
                      {"receiver", incast.receiver.text()},
                      {"senders", incast.flows.size()},
                      {"bytes", incast.bytes()},
                      {"signals", signals},
                      {"paused_s", to_seconds(incast.paused)}};
  return finding;
}

/// The few large flows that make up the load of one link, if they ran together between different
/// hosts.
TrafficList colliding_flows(TrafficList link, double least_bytes) {
  constexpr std::size_t most_flows = 4;
  std::uint64_t all_bytes = 0;
  for (const ClassTraffic* traffic : link) all_bytes += traffic->bytes;
  const ClassTraffic& lead = *heaviest(link);
  std::erase_if(link, [&](const ClassTraffic* traffic) {
    return static_cast<double>(traffic->bytes) < least_bytes || traffic->bytes < all_bytes / 8 ||
           overlap(traffic->span, lead.span) <
               std::min(traffic->span.duration(), lead.span.duration()) / 2;
  });
  std::set<Address> senders;
  std::set<Address> receivers;
  std::uint64_t bytes = 0;
  for (const ClassTraffic* traffic : link) {
    senders.insert(traffic->src);
    receivers.insert(traffic->dst);
    bytes += traffic->bytes;
  }
  const bool collide = senders.size() > 1 && receivers.size() > 1 && link.size() <= most_flows &&
                       bytes >= all_bytes / 4 * 3;
  return collide ? link : TrafficList{};
}

Finding collision_finding(const TrafficList& flows, std::uint64_t marks, const Facts& facts,
                          const Verdicts& out) {
  std::vector<std::string> pairs;
  pairs.reserve(flows.size());
  for (const ClassTraffic* flow : flows)
    pairs.push_back(fmt::format("{} → {}", out.host(flow->src), out.host(flow->dst)));
  const ClassTraffic& lead = *flows[0];
  const std::string link = fmt::format("from {} to {}", device_text(lead.src_mac, facts, out),
                                       device_text(lead.dst_mac, facts, out));
  Finding finding = about_traffic(flows, out);
  finding.identify_by(mac_text(lead.src_mac) + ">" + mac_text(lead.dst_mac));
  finding.subject = listed(pairs);
  finding.summary = fmt::format(
      "{} between different hosts shared one link {}, at {} together. {}",
      counted(flows.size(), "large flow"), out.when(finding.span), human_rate(wire_rate(flows)),
      marks != 0 ? fmt::format("They entered it with {}.", counted(marks, "congestion mark"))
                 : "That fills it.");
  finding.blame_network(finding.hosts);
  finding.blame = fmt::format(
      "The link {}, which these flows share, as after an ECMP hash collision. No host is at fault.",
      link);
  finding.advice =
      "If that switch has idle uplinks, spread the flows over them: use more QPs a connection "
      "(NCCL_IB_QPS_PER_CONNECTION), hash on the QP number too, or turn on adaptive routing.";
  finding.evidence = {{"kind", "collision"},
                      {"flows", flows.size()},
                      {"signals", marks},
                      {"from", mac_text(lead.src_mac)},
                      {"to", mac_text(lead.dst_mac)}};
  return finding;
}

void check_hotspots(const Facts& facts, const Policy& policy, Verdicts& out) {
  std::set<Address> hot_receivers;
  for (const Incast& incast : find_incasts(facts, policy)) {
    out.add(incast_finding(incast, out));
    hot_receivers.insert(incast.receiver);
  }
  std::map<std::tuple<std::uint16_t, Mac, Mac>, TrafficList> links;
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo == Cargo::data && traffic.src_mac != traffic.dst_mac)
      links[{traffic.interface, traffic.src_mac, traffic.dst_mac}].push_back(&traffic);
  }
  const auto is_hot = [&](const ClassTraffic* flow) { return hot_receivers.contains(flow->dst); };
  const auto is_marked = [](const ClassTraffic* flow) {
    return flow->marked != 0 && !flow->always_marked();
  };
  for (const auto& entry : links) {
    const TrafficList flows =
        colliding_flows(entry.second, out.threshold("min_flow_kilobytes") * 1000);
    if (flows.empty() || std::ranges::any_of(entry.second, is_hot)) continue;
    // Only marks that are already on the packets place the queue at this link.
    std::uint64_t marks = 0;
    if (std::ranges::all_of(flows, is_marked)) {
      for (const ClassTraffic* flow : flows) marks += flow->marked;
    }
    const double speed = stated_link_speed(*flows[0], facts, policy);
    const bool full =
        speed != 0 && wire_rate(flows) >= 0.9 * speed && wire_rate(flows) <= 1.05 * speed;
    if (marks >= 10 || full) out.add(collision_finding(flows, marks, facts, out));
  }
}

}  // namespace

extern const Rule congestion_hotspot{
    .id = "congestion-hotspot",
    .severity = Severity::note,
    .meaning = "Many senders converge on one host, or large flows on one link.",
    .details =
        "An incast needs a sign of congestion: marks or CNPs for three quarters of its senders, a "
        "switch that pauses "
        "them for a tenth of their time, or a full link. Where most receivers show the same, as in "
        "an "
        "all-to-all, none is a hotspot. A collision is two to four flows between different hosts "
        "that make "
        "up a link's load, and either enter it marked or fill its stated speed. Only a capture on "
        "that link shows one.",
    .advice = "Spread the load, or have fewer hosts send at once. Nothing is broken.",
    .explains_holdups = true,
    .thresholds = {{"min_senders", 3, "Hosts that send bulk data to one at the same time"},
                   {"min_flow_kilobytes", 500, "The size of each flow in a collision"}},
    .reads = topic::traffic_classes | topic::congestion | topic::pauses,
    .check = check_hotspots};

}  // namespace rdmascope::rules
