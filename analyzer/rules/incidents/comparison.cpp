#include "rules/incidents/comparison.h"

#include <algorithm>

#include "rules/incidents/blame.h"

namespace rdmascope::incidents {
namespace {

/// Calls `visit` with the sender, the receiver and the events of each direction that has any.
template <typename Visit>
void for_each_way(const Finding& part, const Visit& visit) {
  if (part.symptom.along.count != 0) visit(part.hosts[0], part.hosts[1], part.symptom.along);
  if (part.symptom.against.count != 0) visit(part.hosts[1], part.hosts[0], part.symptom.against);
}

std::set<HostPair> routes_hit(const PairFindings& parts) {
  std::set<HostPair> hit;
  for (const Finding* part : parts) {
    for_each_way(*part, [&](const Address& src, const Address& dst, const Symptom::Events&) {
      hit.emplace(src, dst);
    });
  }
  return hit;
}

std::vector<Address> suspect_hosts(const std::vector<Suspect>& suspects) {
  std::set<Address> hosts;
  for (const Suspect& suspect : suspects) hosts.insert(suspect.host);
  return {hosts.begin(), hosts.end()};
}

bool any_covers(const std::vector<Suspect>& suspects, const Address& src, const Address& dst) {
  return std::ranges::any_of(suspects, [&](const Suspect& each) { return each.covers(src, dst); });
}

std::string worst_case_words(const Finding& whole, const Verdicts& out) {
  return fmt::format(" The worst case is from {} to {}: {}", out.host(whole.hosts[0]),
                     out.host(whole.hosts[1]), whole.summary);
}

}  // namespace

DataTraffic::DataTraffic(const Facts& facts) {
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo != Cargo::data || traffic.packets == 0) continue;
    routes.try_emplace({traffic.src, traffic.dst}, DataRoute{traffic.src, traffic.dst})
        .first->second.packets += traffic.packets;
  }
  for (const CongestedPair& pair : facts.fabric.congested_pairs) {
    const auto route = routes.find({pair.src, pair.dst});
    if (route != routes.end()) route->second.congested = pair.shows_marking();
  }
  for (const Stream& stream : facts.streams) {
    if (stream.retransmitted_packets + stream.naks != 0) troubled.emplace(stream.src, stream.dst);
  }
}

RouteComparison::RouteComparison(const DataTraffic& traffic, const PairFindings& parts,
                                 const Rule& rule, const HostNames& names, const Verdicts& out)
    : parts_{parts},
      rule_{rule},
      names_{names},
      out_{out},
      by_rate_{rule.grouping.by == Grouping::By::loss_rate} {
  std::map<HostPair, DataRoute> routes = traffic.routes;
  for (const Finding* part : parts) {
    for_each_way(*part, [&](const Address& src, const Address& dst, const Symptom::Events& events) {
      Symptom::Events& sum =
          routes.try_emplace({src, dst}, DataRoute{src, dst}).first->second.events;
      sum.count += events.count;
      sum.near_source += events.near_source;
      sum.near_destination += events.near_destination;
    });
  }
  routes_.reserve(routes.size());
  for (const auto& [hosts, route] : routes) {
    const bool is_sound = route.events.count == 0 && !traffic.troubled.contains(hosts);
    if (is_sound || route.events.count != 0) routes_.push_back(route);
    packets_[hosts] = route.packets;
    for (const auto& [host, peer] : {hosts, HostPair{hosts.second, hosts.first}}) {
      all_peers_[host].insert(peer);
      if (!is_sound) continue;
      sound_peers_[host].insert(peer);
      sound_packets_[host] += route.packets;
    }
  }
}

/// Whether they exchange enough data without an event to show that their own links are sound.
bool RouteComparison::spare_each_other(const Suspects& suspects) const {
  const std::vector<Address> hosts = suspect_hosts(suspects);
  struct {
    double events = 0;
    double packets = 0;
  } inside, outside;
  for (const DataRoute& route : routes_) {
    if (!any_covers(suspects, route.src, route.dst)) continue;
    const bool within = std::ranges::binary_search(hosts, route.src) &&
                        std::ranges::binary_search(hosts, route.dst);
    (within ? inside : outside).events += static_cast<double>(route.events.count);
    (within ? inside : outside).packets += by_rate_ ? static_cast<double>(route.packets) : 1;
  }
  const double expected =
      outside.packets > 0 ? inside.packets * outside.events / outside.packets : 0;
  return expected >= 8 && inside.events <= expected / 8;
}

/// Two bad links may well be two faults. More at once have something in common.
std::vector<RouteComparison::Suspects> RouteComparison::incidents_of(
    const Suspects& suspects) const {
  std::map<std::string, Suspects> by_node;
  for (const Suspect& suspect : suspects) {
    const std::string name = names_.name_of(suspect.host);
    by_node[name.empty() ? suspect.host.text() : name].push_back(suspect);
  }
  if (by_node.size() > 2 || (by_node.size() == 2 && spare_each_other(suspects))) return {suspects};
  std::vector<Suspects> incidents;
  incidents.reserve(by_node.size());
  for (auto& node : by_node) incidents.push_back(std::move(node.second));
  return incidents;
}

PairFindings RouteComparison::add_located(std::vector<Finding>& findings) const {
  const std::vector<Suspects> incidents = incidents_of(find_suspects(routes_, by_rate_));
  std::vector<PairFindings> members(incidents.size());
  const auto incident_of = [&](const Finding& part, bool either_way) {
    const auto found = std::ranges::find_if(incidents, [&](const Suspects& suspects) {
      bool covered = false;
      for_each_way(part, [&](const Address& src, const Address& dst, const Symptom::Events&) {
        covered |= any_covers(suspects, src, dst) || (either_way && any_covers(suspects, dst, src));
      });
      return covered;
    });
    return static_cast<std::size_t>(found - incidents.begin());
  };
  // Where nobody else suffers, a suspect's few events in the other direction are its own too.
  const bool explain_all = std::ranges::all_of(
      parts_, [&](const Finding* part) { return incident_of(*part, true) < incidents.size(); });
  PairFindings rest;
  for (const Finding* part : parts_) {
    std::size_t index = incident_of(*part, false);
    if (index == incidents.size() && explain_all) index = incident_of(*part, true);
    (index < incidents.size() ? members[index] : rest).push_back(part);
  }
  for (std::size_t index = 0; index < incidents.size(); ++index) {
    if (!members[index].empty()) findings.push_back(located(incidents[index], members[index]));
  }
  return rest;
}

std::string RouteComparison::opening_words(const PairFindings& parts) const {
  const std::string what{rule_.grouping.what};
  return by_rate_ ? fmt::format("{} {}", what, counted(events_in(parts), "time")) : what;
}

/// A sentence, with a leading space, on how the other routes fared.
std::string RouteComparison::contrast_words(const PairFindings& parts) const {
  const std::set<HostPair> own = routes_hit(parts);
  std::uint64_t hit = 0;
  std::uint64_t sound = 0;
  for (const DataRoute& route : routes_) {
    if (!own.contains({route.src, route.dst})) ++(route.events.count != 0 ? hit : sound);
  }
  if (sound == 0) return " The capture has no sound pair of hosts to compare with.";
  return fmt::format(" {} had none{}.", counted(sound, "other sender-receiver pair"),
                     hit == 0 ? "" : fmt::format(", and {} had some", grouped(hit)));
}

Finding RouteComparison::located(const Suspects& suspects, const PairFindings& parts) const {
  const std::vector<Address> hosts = suspect_hosts(suspects);
  Finding whole = merged_finding(parts, rule_, "culprit=" + hosts[0].text(), out_);
  const std::set<HostPair> own = routes_hit(parts);
  std::set<Address> peers;
  std::uint64_t packets = 0;
  std::size_t congested = 0;
  bool inbound = false;
  bool outbound = false;
  for (const DataRoute& route : routes_) {
    const bool suffers = own.contains({route.src, route.dst});
    if (suffers || any_covers(suspects, route.src, route.dst)) packets += route.packets;
    if (!suffers) continue;
    const bool to_them = std::ranges::binary_search(hosts, route.dst);
    const bool from_them = std::ranges::binary_search(hosts, route.src);
    congested += route.congested ? 1 : 0;
    if (to_them == from_them) continue;
    (to_them ? inbound : outbound) = true;
    peers.insert(to_them ? route.src : route.dst);
  }
  const std::string who = hosts_text(hosts, names_, 3);
  const std::string others = counted(peers.size(), "other host");
  const std::string traffic = inbound == outbound ? fmt::format("between {} and {}", who, others)
                              : inbound           ? fmt::format("from {} to {}", others, who)
                                                  : fmt::format("from {} to {}", who, others);
  whole.summary =
      fmt::format("{}{} on the traffic {}, {}.{}{}", opening_words(parts),
                  by_rate_ && packets != 0 ? " in " + counted(packets, "packet") : "", traffic,
                  out_.when(whole), contrast_words(parts), worst_case_words(whole, out_));
  whole.subject = inbound == outbound ? fmt::format("{} ↔ {}", who, others)
                  : inbound           ? fmt::format("{} → {}", others, who)
                                      : fmt::format("{} → {}", who, others);
  whole.subject += whole.streams.empty() ? "" : "  " + counted(whole.streams.size(), "stream");
  whole.evidence["direction"] = inbound == outbound ? "both" : inbound ? "inbound" : "outbound";
  blame_suspects(suspects, !outbound && 4 * congested >= 3 * own.size(), whole);
  return whole;
}

void RouteComparison::blame_suspects(const Suspects& suspects, bool congested,
                                     Finding& finding) const {
  const std::vector<Address> hosts = suspect_hosts(suspects);
  const std::string who = hosts_text(hosts, names_, hosts.size() > 4 ? 3 : 4);
  const bool inbound = std::ranges::any_of(suspects, &Suspect::inbound);
  const bool outbound = std::ranges::any_of(suspects, &Suspect::outbound);
  finding.blame_network(hosts);
  std::string step;
  if (hosts.size() > 1) {
    const bool uplink = spare_each_other(suspects);
    finding.blame =
        uplink ? fmt::format(
                     "An uplink that {} share. Their own links are sound, as the traffic among "
                     "them shows.",
                     who)
               : fmt::format("The links of {}, or a switch or uplink that they share.", who);
    step = fmt::format(
        "Find the switch that these hosts share, and read the error and discard counters of its "
        "{}.",
        uplink ? "uplinks" : "ports");
  } else if (rule_.grouping.by == Grouping::By::silence && !outbound) {
    finding.blame_host(hosts[0]);
    finding.blame = fmt::format(
        "{}, which all these hosts wait for: its process, its NIC or else its own link.", who);
    step = fmt::format(
        "Ping {}, and look in its logs for an exit, a crash or a link that went down.", who);
  } else if (!by_rate_) {
    finding.blame = fmt::format("The link of {}, which all the stalled traffic crosses.", who);
    step = fmt::format(
        "Look in the logs of {} and of its switch port for a link that went down at that time.",
        who);
  } else if (congested) {
    finding.blame = fmt::format(
        "The queue of the switch port towards {}. Its senders converge on it and draw congestion "
        "marks, so it probably overflows.",
        who);
    step = fmt::format(
        "On the switch port of {}, check the discard counters, that RoCE's class has PFC with "
        "enough headroom, and that ECN marks early.",
        who);
  } else {
    finding.blame = fmt::format("The link of {}, {}. The other hosts only suffer from it.", who,
                                inbound == outbound ? "in both directions"
                                : inbound           ? "in the direction towards that host"
                                                    : "in the direction from that host");
    step = fmt::format(
        "Read the CRC and discard counters of {} and of its switch port. CRC errors mean its cable "
        "or optics: drain the host and replace them. Discards mean that RoCE's class lacks PFC "
        "there.",
        who);
  }
  const bool says_more =
      finding.advice != rule_.advice && rule_.grouping.by != Grouping::By::silence;
  finding.advice = says_more ? step + " " + finding.advice : step;
}

bool RouteComparison::is_scatter(const PairFindings& rest) const {
  constexpr std::size_t many_routes = 12;
  constexpr std::uint64_t stray_events = 3;
  return by_rate_ && rest.size() > 1 && routes_.size() >= many_routes &&
         events_in({&worst_of(rest)}) <= stray_events;
}

Finding RouteComparison::unlocated(const PairFindings& rest) const {
  Finding whole = merged_finding(rest, rule_, "many", out_);
  const std::set<HostPair> own = routes_hit(rest);
  std::map<Address, std::size_t> shares;
  std::uint64_t near_senders = 0;
  std::uint64_t near_receivers = 0;
  for (const HostPair& route : own) {
    ++shares[route.first];
    ++shares[route.second];
  }
  for (const Finding* part : rest) {
    for_each_way(*part, [&](const Address&, const Address&, const Symptom::Events& events) {
      near_senders += events.near_source;
      near_receivers += events.near_destination;
    });
  }
  const std::uint64_t placed = near_senders + near_receivers;
  const bool on_one_side = by_rate_ && std::max(near_senders, near_receivers) == events_in(rest);
  const char* side = !on_one_side        ? ""
                     : near_senders != 0 ? ", always before the capture point"
                                         : ", always after the capture point";
  whole.summary = fmt::format("{} on the traffic of {}, {}{}.{}{}", opening_words(rest),
                              counted(own.size(), "sender-receiver pair"), out_.when(whole), side,
                              contrast_words(rest), worst_case_words(whole, out_));
  const auto common =
      std::ranges::find_if(shares, [&](const auto& share) { return share.second >= own.size(); });
  whole.subject = fmt::format("{} {}", counted(own.size(), "sender-receiver pair"),
                              common != shares.end() ? "that include " + out_.host(common->first)
                                                     : "among " + counted(shares.size(), "host"));
  if (common != shares.end()) {
    whole.blame = fmt::format(
        "This capture cannot tell. Every pair that suffers includes {0}, but too little other "
        "traffic is here to rule out the whole fabric. A capture between two other hosts would "
        "tell.",
        out_.host(common->first));
    // The worst case's advice is about its receiver, which may be any of the others.
    if (rule_.grouping.by == Grouping::By::silence) {
      whole.advice = fmt::format(
          "Ping {} first, and look in its logs and its switch port's for an exit, a crash or a "
          "link that went down.",
          out_.host(common->first));
    }
  } else if (by_rate_ && placed != 0 && shares.size() >= 6) {
    whole.blame_network();
    whole.blame =
        "The network, and no single host: none stands out from the rest. Captures on "
        "the uplinks, compared with `rdmascope path`, would show where.";
    whole.advice =
        "Drain no host. Read the discard and error counters of the switches' uplinks, and check "
        "that RoCE's class has PFC on every hop.";
  } else {
    whole.blame =
        "This capture cannot tell: no host stands out. Captures at both ends of one "
        "pair, compared with `rdmascope path`, would show where.";
  }
  return whole;
}

Finding RouteComparison::alone(const Finding& part) const {
  // One bad path of several would hardly strike this many QPs of one peer and none of the others.
  constexpr std::size_t several = 3;
  constexpr double telling_events = 10;
  Finding finding = part;
  for (const auto& [host, peer] :
       {HostPair{part.hosts[0], part.hosts[1]}, HostPair{part.hosts[1], part.hosts[0]}}) {
    const auto sound = sound_peers_.find(host);
    if (sound == sound_peers_.end() || all_peers_.at(peer).size() > 1) continue;
    const std::size_t others = sound->second.size() - sound->second.count(peer);
    if (others < several || others + 1 < all_peers_.at(host).size()) continue;
    double own_packets = 1;
    for (const HostPair& route : routes_hit({&part}))
      own_packets += static_cast<double>(packets_.at(route));
    const double expected = static_cast<double>(events_in({&part})) *
                            static_cast<double>(sound_packets_.at(host)) / own_packets;
    if (by_rate_ && expected < telling_events) continue;
    finding.summary += fmt::format(" The traffic of {} with {} had none of this.", out_.host(host),
                                   counted(others, "other host"));
    if (part.streams.size() < several) {
      finding.blame = fmt::format(
          "Probably the far end, {0}, or the path to it, since the other peers of {1} do not "
          "suffer. "
          "A capture at {0} would tell.",
          out_.host(peer), out_.host(host));
    } else if (rule_.grouping.by == Grouping::By::silence && peer == part.hosts[1]) {
      finding.blame_host(peer);
      finding.blame = fmt::format(
          "{}: its process, its NIC or else its own link. The other peers of {} answer.",
          out_.host(peer), out_.host(host));
    } else {
      finding.blame_network({peer});
      finding.blame = fmt::format(
          "The link of {}, or the path that leads to it. The other peers of {} do not suffer.",
          out_.host(peer), out_.host(host));
    }
  }
  return finding;
}

}  // namespace rdmascope::incidents
