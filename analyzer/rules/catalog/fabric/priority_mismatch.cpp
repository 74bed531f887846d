#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "rules/fabric/slips.h"
#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

/// What is wrong with the class of some traffic: the words that follow "N packets carry DSCP 0".
struct Complaint {
  Severity severity;
  std::string kind;
  std::string words;
  /// The DSCP to recommend.
  std::optional<std::uint8_t> remedy;
  Confidence confidence = Confidence::high;
  /// No switch can have done it.
  bool set_by_hosts = false;

  friend auto operator<=>(const Complaint&, const Complaint&) = default;
};

bool allows(const std::optional<CodeSet>& codes, const std::optional<std::uint8_t>& code) {
  return codes && code && codes->contains(*code);
}

std::optional<Complaint> against_policy(const ClassTraffic& traffic, const Conversation& hosts,
                                        Trust trust, const Facts& facts) {
  const ClassPlan& plan = hosts.plan;
  const ClassMarking& marking = traffic.marking;
  const bool control = traffic.cargo == Cargo::ack || hosts.is_light(traffic);
  const bool data_dscp = allows(plan.data_dscp, marking.dscp);
  if (control && !data_dscp &&
      (allows(plan.control_dscp, marking.dscp) || allows(plan.cnp_dscp, marking.dscp))) {
    return std::nullopt;
  }
  if (plan.data_dscp && marking.dscp && !data_dscp) {
    return Complaint{Severity::error, "policy-dscp",
                     fmt::format(", but the policy asks for DSCP {}.{}",
                                 codes_text(*plan.data_dscp), likely_slip(traffic, plan)),
                     *plan.data_dscp->begin()};
  }
  const bool by_tag = marking.pcp && trust != Trust::dscp;
  const std::optional<CodeSet>& wanted = plan.data_priorities || !by_tag || !traffic.is_roce()
                                             ? plan.data_priorities
                                             : plan.lossless_priorities;
  const std::uint8_t priority = by_tag ? marking.pcp.value_or(0) : traffic.priority.value;
  if (!wanted || wanted->empty() || wanted->contains(priority) ||
      (control && allows(plan.cnp_priorities, priority))) {
    return std::nullopt;
  }
  Complaint complaint{Severity::error, "policy-priority",
                      fmt::format(", but the policy asks for priority {}.", codes_text(*wanted))};
  if (by_tag && wanted->contains(traffic.priority.value)) {
    // PCP 0 beside a good DSCP: harmless, unless the site evidently relies on the tag.
    const auto tags = [](const ClassTraffic* other) { return other->marking.pcp > 0; };
    complaint.words +=
        " That is harmless only if every hop trusts the DSCP; `trust` in the policy settles it.";
    complaint.confidence = Confidence::medium;
    if (std::none_of(hosts.data.begin(), hosts.data.end(), tags) &&
        losses_on(traffic, facts).empty()) {
      complaint.severity = Severity::note;
    }
  }
  return complaint;
}

std::optional<Complaint> against_dcbx(const ClassTraffic& traffic, const Facts& facts) {
  const bool routable = traffic.carrier == Carrier::roce_v2;
  unsigned assigned = 0;
  for (const LldpSpeaker* speaker : dcbx_speakers(traffic.interface, facts)) {
    for (const DcbxApplication& entry : speaker->dcbx.applications) {
      const bool port =
          entry.selector == AppSelector::udp_port || entry.selector == AppSelector::any_port;
      if (routable ? port && entry.value == 4791
                   : entry.selector == AppSelector::ethertype && entry.value == 0x8915) {
        assigned |= 1U << entry.priority;
      }
    }
  }
  if (assigned == 0 || (assigned >> traffic.priority.value & 1) != 0) return std::nullopt;
  return Complaint{
      Severity::warning, "dcbx",
      fmt::format(", which is priority {}, but DCBX assigns RoCE priority {}.{}",
                  traffic.priority.value, codes_text(codes_in(assigned)), likely_slip(traffic, {})),
      std::nullopt,
      traffic.priority.assumed() && traffic.marking.dscp > 0 ? Confidence::medium
                                                             : Confidence::high};
}

/// With nothing to say which class is right, the one that carries the most data is taken for it,
/// unless that is DSCP 0.
const ClassTraffic& usual_class(const Conversation& hosts) {
  TrafficList set;
  std::copy_if(hosts.data.begin(), hosts.data.end(), std::back_inserter(set), [&](auto* traffic) {
    return (traffic->marking.dscp > 0 || traffic->marking.pcp > 0) && !hosts.is_light(*traffic);
  });
  return *heaviest(set.empty() ? hosts.data : set);
}

/// Whether each host puts all that it sends, ACKs too, in a class of its own.
bool differs_by_host(const ClassTraffic& traffic, const ClassTraffic& usual,
                     const Conversation& hosts) {
  const auto keeps_to_its_class = [&](const ClassTraffic* other) {
    return !other->marking.conflicts_with((other->src == traffic.src ? traffic : usual).marking);
  };
  return traffic.src != usual.src &&
         std::all_of(hosts.data.begin(), hosts.data.end(), keeps_to_its_class) &&
         std::all_of(hosts.acks.begin(), hosts.acks.end(), keeps_to_its_class);
}

std::optional<Complaint> against_peers(const ClassTraffic& traffic, const Conversation& hosts) {
  if (hosts.data.empty() || hosts.plan.data_dscp) return std::nullopt;
  const ClassTraffic& usual = usual_class(hosts);
  if (traffic.cargo == Cargo::ack) {
    TrafficList answered;
    std::copy_if(hosts.data.begin(), hosts.data.end(), std::back_inserter(answered),
                 [&](auto* data) { return data->src == traffic.dst; });
    const auto differs = [&](auto* data) { return data->marking.conflicts_with(traffic.marking); };
    if (answered.empty() || !std::all_of(answered.begin(), answered.end(), differs))
      return std::nullopt;
    // A host whose own data is marked like its ACKs is judged by that data.
    const auto same = [&](auto* data) {
      return data->src == traffic.src && data->marking == traffic.marking;
    };
    if (std::any_of(hosts.data.begin(), hosts.data.end(), same)) return std::nullopt;
    return Complaint{Severity::note, "acks",
                     fmt::format(", and the data that they answer {}. Unless that is meant, the "
                                 "hosts are set up differently or the path rewrites the class; "
                                 "`rdmascope path` on captures from both ends tells which.",
                                 marking_text(heaviest(answered)->marking))};
  }
  // iWARP and RoCE may well be kept apart.
  if (!traffic.marking.conflicts_with(usual.marking) || traffic.is_roce() != usual.is_roce())
    return std::nullopt;
  const std::string other = marking_text(usual.marking);
  const bool light = hosts.is_light(traffic) || usual.packets < 8 ||
                     usual.bytes < std::uint64_t{300} * usual.packets;
  const auto remedy = usual.marking.dscp > 0 ? usual.marking.dscp : std::nullopt;
  if (differs_by_host(traffic, usual, hosts)) {
    return Complaint{light ? Severity::note : Severity::warning, light ? "control" : "bulk",
                     fmt::format(", like all the RDMA traffic of that sender, while all that comes "
                                 "back carries {}. The hosts are set up differently, or the path "
                                 "rewrites one direction.",
                                 other),
                     remedy};
  }
  if (light) {
    return Complaint{Severity::note, "control",
                     fmt::format(", and the rest of the data between the same hosts {}. They are "
                                 "light, like control traffic, which may differ on purpose.",
                                 other)};
  }
  return Complaint{Severity::warning, "bulk",
                   fmt::format(", while other bulk data between the same hosts carries {}.{}",
                               other, likely_slip(traffic, {})),
                   remedy};
}

std::optional<Complaint> looks_mistyped(const ClassTraffic& traffic, const Conversation& hosts) {
  if (traffic.carrier != Carrier::roce_v2 || hosts.is_light(traffic)) return std::nullopt;
  // Congestion does not mark every ACK as well.
  const bool born_marked =
      traffic.always_marked() && std::any_of(hosts.acks.begin(), hosts.acks.end(),
                                             [](auto* ack) { return ack->always_marked(); });
  if (born_marked) {
    const std::uint8_t dscp = traffic.marking.dscp.value_or(0);
    return Complaint{
        Severity::warning,
        "likely-slip",
        fmt::format(
            " and CE, as do all their ACKs, so the hosts send ToS {} and no switch made "
            "these marks.{}",
            dscp * 4 + 3,
            dscp == 0 ? " Priority 3 seems to be typed as the ToS; its usual ToS is 106." : ""),
        dscp == 0 ? std::uint8_t{26} : dscp,
        Confidence::high,
        /*set_by_hosts=*/true};
  }
  const bool unset = traffic.marking.dscp == 0 &&
                     (traffic.marking.pcp.value_or(0) == 0 || traffic.always_marked());
  if (hosts.plan.data_dscp || (!unset && traffic.marking.dscp != 6)) return std::nullopt;
  return Complaint{Severity::note, "likely-slip",
                   (unset ? ", the best-effort class, which is rarely lossless." : ".") +
                       likely_slip(traffic, {})};
}

/// Data that travels with another DSCP than its handshake asked for.
void report_classes_not_as_asked(const Facts& facts, Verdicts& out) {
  using Key = std::tuple<HostPair, unsigned, unsigned>;
  std::map<Key, std::vector<StreamId>> groups;
  std::map<Key, Moment> requests;
  for (const Connection& connection : facts.transport.connections) {
    // A host may give a class of its own to connections that ask for none.
    const unsigned asked = connection.traffic_class.value_or(0) >> 2;
    if (asked == 0 || connection.carrier != Carrier::roce_v2) continue;
    for (const StreamId id : {connection.client_stream, connection.server_stream}) {
      const Stream* stream = facts.streams.find(id);
      if (stream == nullptr || unsigned{stream->traffic_class} >> 2 == asked) continue;
      const Key key{{stream->src, stream->dst}, asked, unsigned{stream->traffic_class} >> 2};
      groups[key].push_back(id);
      requests.try_emplace(key, connection.requests.span.first);
    }
  }
  for (const auto& [key, streams] : groups) {
    const auto& [hosts, asked, used] = key;
    Finding finding = out.about(hosts.first, hosts.second, streams);
    finding.variant = fmt::format("asked={},used={}", asked, used);
    // Another class may be the site's own choice, but the best-effort one is rarely lossless.
    finding.severity = used == 0 ? Severity::warning : Severity::note;
    finding.cite(requests.at(key));
    for (const StreamId id : streams) {
      finding.cite(facts.streams[id].span.first);
      finding.span.include(facts.streams[id].span);
    }
    finding.filter = fmt::format("frame.number == {} || rdma.stream in {{{}}}",
                                 requests.at(key).frame, fmt::join(finding.streams, ", "));
    finding.summary = fmt::format(
        "The handshake asked for DSCP {}, and the data that {} sends on {} carries DSCP {}.", asked,
        out.host(hosts.first), counted(streams.size(), "QP"), used);
    finding.advice = fmt::format(
        "Either {} overrides the class of its QPs, or a switch before the capture point rewrites "
        "it. A capture on that host tells which.",
        out.host(hosts.first));
    finding.evidence = {{"asked_dscp", asked}, {"dscp", used}};
    out.add(std::move(finding));
  }
}

void report_complaint(const Complaint& complaint, const TrafficList& group, Verdicts& out) {
  const ClassTraffic& lead = *heaviest(group);
  TrafficList data;
  std::copy_if(group.begin(), group.end(), std::back_inserter(data),
               [](auto* traffic) { return traffic->cargo == Cargo::data; });
  const std::uint64_t acks = packets_in(group) - packets_in(data);
  std::vector<std::string> counts;
  if (!data.empty()) counts.push_back(counted(packets_in(data), "data packet"));
  if (acks != 0) counts.push_back(counted(acks, "ACK"));

  Finding finding = about_traffic(group, out);
  finding.identify_by(complaint.kind + "," + marking_key(lead.marking));
  finding.severity = complaint.severity;
  finding.confidence = complaint.confidence;
  finding.summary =
      fmt::format("{} {} {}{}", listed(counts), packets_in(group) == 1 ? "carries" : "carry",
                  marking_text(lead.marking), complaint.words);
  if (complaint.remedy) {
    finding.advice =
        dscp_commands(*complaint.remedy) +
        " If the hosts already do, find the hop that rewrites it with `rdmascope path`.";
  }
  if (complaint.set_by_hosts) finding.blame = "The traffic class that the hosts are set to.";
  finding.evidence = {{"kind", complaint.kind}, {"packets", packets_in(group)}};
  if (lead.marking.dscp) finding.evidence["dscp"] = *lead.marking.dscp;
  if (lead.marking.pcp) finding.evidence["pcp"] = *lead.marking.pcp;
  out.add(std::move(finding));
}

void report_remarking(const Remarking& remarking, const ClassTraffic& from, const ClassTraffic& to,
                      Verdicts& out) {
  Finding finding =
      out.about(from.src, from.dst, {remarking.streams.begin(), remarking.streams.end()});
  finding.variant = marking_key(from.marking) + ">" + marking_key(to.marking);
  finding.severity = Severity::warning;
  finding.summary = fmt::format(
      "The data's marking changes from {} to {} within a stream, {} {}. A QP keeps its class, so "
      "something on the path rewrites it, or a setting was changed.",
      marking_text(from.marking), marking_text(to.marking),
      remarking.changes.count == 1 ? "once" : counted(remarking.changes.count, "time") + " in all",
      out.when(remarking.changes.span));
  finding.cite(remarking.changes);
  finding.span.include(to.span.last);
  finding.filter = traffic_filter({&from, &to}, finding.span);
  finding.evidence = {{"kind", "changes"}, {"changes", remarking.changes.count}};
  out.add(std::move(finding));
}

void check_priorities(const Facts& facts, const Policy& policy, Verdicts& out) {
  const std::vector<ClassTraffic>& all = facts.fabric.classes;
  std::set<const ClassTraffic*> remarked;
  for (const Remarking& one : facts.fabric.remarkings)
    remarked.insert({&all[one.from], &all[one.to]});

  std::map<std::pair<Complaint, ClassMarking>, TrafficList> groups;
  std::set<const ClassTraffic*> condemned;
  for_each_conversation(facts, policy, [&](const Conversation& hosts) {
    for (const TrafficList* group : {&hosts.data, &hosts.acks}) {
      for (const ClassTraffic* traffic : *group) {
        const bool data = traffic->cargo == Cargo::data;
        const bool changes = remarked.contains(traffic);
        std::optional<Complaint> complaint = against_policy(*traffic, hosts, policy.trust, facts);
        if (changes && complaint && complaint->severity == Severity::error)
          condemned.insert(traffic);
        if (!complaint && traffic->is_roce_data() && !hosts.is_light(*traffic))
          complaint = against_dcbx(*traffic, facts);
        if (!complaint && !changes) complaint = against_peers(*traffic, hosts);
        if (!complaint && !changes && data) complaint = looks_mistyped(*traffic, hosts);
        if (complaint) groups[{*complaint, traffic->marking}].push_back(traffic);
      }
    }
  });
  for (const auto& [key, group] : groups) report_complaint(key.first, group, out);
  for (const Remarking& one : facts.fabric.remarkings) {
    if (condemned.contains(&all[one.from]) || condemned.contains(&all[one.to])) continue;
    report_remarking(one, all[one.from], all[one.to], out);
  }
  report_classes_not_as_asked(facts, out);
}

}  // namespace

extern const Rule priority_mismatch{
    .id = "priority-mismatch",
    .severity = Severity::error,
    .meaning = "RDMA traffic travels in another class than it should.",
    .details =
        "An error when the DSCP or PCP of RoCE or iWARP contradicts the policy. ACKs and light "
        "control QPs may also use `control_dscp` or the CNPs' class, and connection management "
        "any. PCP 0 beside the right DSCP is only a note until `trust = \"pcp\"` or loss says that "
        "it matters. With no policy it is a warning when DCBX assigns RoCE another priority, when "
        "a stream's marking changes, when hosts send data and ACKs as CE, or when bulk data "
        "between two hosts takes different classes; "
        "and a note for DSCP 0, for a likely typing slip, and for ACKs or a light QP in another "
        "class. Data that lacks the DSCP that its handshake asked for is a warning if it has DSCP "
        "0, and else a note.",
    .advice =
        "Give every application the same traffic class, which is the DSCP × 4, plus 2 for ECN "
        "(NCCL_IB_TC, UCX_IB_TRAFFIC_CLASS, cma_roce_tos). Then check the trust mode and the DSCP "
        "map on each NIC and switch (`mlnx_qos -i DEV`, `dcb app show dev DEV`).",
    .blame =
        "The traffic class that the senders are set to, or a switch that rewrites it. A capture on "
        "a sender's own link tells which.",
    .explains = {"unprotected-priority", "shared-priority", "missing-cnp", "packet-loss",
                 "retransmission-storm", "ack-timeout", "reordering"},
    .reads = topic::traffic_classes | topic::dcbx,
    .checklist = {{CheckLine::lossless_priority, 3}},
    .check = check_priorities};

}  // namespace rdmascope::rules
