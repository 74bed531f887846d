#include "rules/fabric/wording.h"

#include <algorithm>
#include <set>

namespace rdmascope {

std::string marking_text(const ClassMarking& marking) {
  if (marking.dscp && marking.pcp)
    return fmt::format("DSCP {} and PCP {}", *marking.dscp, *marking.pcp);
  if (marking.dscp) return fmt::format("DSCP {}", *marking.dscp);
  return marking.pcp ? fmt::format("PCP {}", *marking.pcp) : "no DSCP or PCP";
}

std::string marking_key(const ClassMarking& marking) {
  const std::string dscp = marking.dscp ? fmt::format("dscp={}", *marking.dscp) : "no-dscp";
  return marking.pcp ? fmt::format("{},pcp={}", dscp, *marking.pcp) : dscp;
}

std::string priority_text(std::uint8_t priority) {
  return priority == all_priorities ? "all priorities" : fmt::format("priority {}", priority);
}

std::string codes_text(const CodeSet& codes, std::string_view conjunction) {
  std::string text;
  for (const std::uint8_t code : codes) {
    if (!text.empty()) text += code == *codes.rbegin() ? fmt::format(" {} ", conjunction) : ", ";
    text += std::to_string(code);
  }
  return text.empty() ? "none" : text;
}

CodeSet codes_in(unsigned bits) {
  CodeSet codes;
  for (std::uint8_t code = 0; code < priority_count; ++code) {
    if ((bits >> code & 1) != 0) codes.insert(code);
  }
  return codes;
}

std::string speed_text(const LinkSpeed& speed) {
  std::string text = human_rate(static_cast<double>(speed.bits_per_second));
  if (speed.source == SpeedSource::traffic) text += ", inferred from the traffic";
  if (speed.source == SpeedSource::refreshes) text += ", inferred from the pause frames";
  if (speed.source == SpeedSource::assumed) text += ", assumed";
  return text;
}

std::string speed_caveat(const LinkSpeed& speed) {
  if (speed.stated()) return {};
  return fmt::format(" Pause lengths are for {}; --link-speed gives the true speed.",
                     speed_text(speed));
}

std::optional<Address> host_behind(Mac mac, const Facts& facts) {
  std::optional<Address> host;
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.src_mac != mac || traffic.cargo == Cargo::other || mac == 0) continue;
    if (traffic.routed() || (host && host != traffic.src)) return std::nullopt;
    host = traffic.src;
  }
  return host;
}

namespace {

template <typename Label>
std::string labelled_device(Mac mac, const Facts& facts, const Label& label_of) {
  if (mac == 0) return "a device of unknown address";
  for (const LldpSpeaker& speaker : facts.fabric.speakers) {
    if (speaker.mac == mac && !speaker.dcbx.system_name.empty()) {
      return fmt::format("{} ({})", mac_text(mac),
                         printable(speaker.dcbx.system_name.substr(0, 64)));
    }
  }
  const std::optional<Address> host = host_behind(mac, facts);
  if (!host) return mac_text(mac);
  const std::string label = label_of(*host);
  return label == host->text() ? fmt::format("{} ({})", mac_text(mac), label)
                               : fmt::format("{} at {}", label, mac_text(mac));
}

}  // namespace

std::string device_text(Mac mac, const Facts& facts, const HostNames& names) {
  return labelled_device(mac, facts, [&](const Address& host) { return names.label(host); });
}

std::string device_text(Mac mac, const Facts& facts, const Verdicts& out) {
  return labelled_device(mac, facts, [&](const Address& host) { return out.host(host); });
}

void blame_device(Mac mac, std::string_view why, const Facts& facts, const Verdicts& out,
                  Finding& finding) {
  if (const std::optional<Address> host = host_behind(mac, facts)) {
    finding.blame_host(*host);
    finding.blame = fmt::format("The NIC of {}, {}.", out.host(*host), why);
  } else {
    // With no RDMA of its own in the capture, it may be a switch or a host.
    finding.blame = fmt::format(
        "The port with MAC {}, {}. A capture with its LLDP frames, or its own traffic, would name "
        "it.",
        device_text(mac, facts, out), why);
  }
}

std::string dscp_commands(std::uint8_t dscp) {
  return fmt::format(
      "Set traffic class {0} (DSCP {1} × 4, plus 2 for ECN): NCCL_IB_TC={0}, "
      "UCX_IB_TRAFFIC_CLASS={0}, or `cma_roce_tos -d DEVICE -t {0}` for rdma_cm. NVIDIA's own "
      "driver "
      "also sets it port-wide, in /sys/class/infiniband/DEVICE/tc/1/traffic_class.",
      dscp * 4 + 2, dscp);
}

std::string frames_filter(const Span& span) {
  return fmt::format("frame.number >= {} && frame.number <= {}", span.first.frame, span.last.frame);
}

std::string pause_filter(const Pauses& pauses, const Span& span) {
  std::string filter = pauses.priority == all_priorities
                           ? "rdma.pause"
                           : fmt::format("rdma.pfc.priority == {}", pauses.priority);
  if (pauses.sender != 0) filter += " && eth.src == " + mac_text(pauses.sender);
  return filter + " && " + frames_filter(span);
}

std::string traffic_filter(const TrafficList& group, const Span& span) {
  constexpr std::size_t most_terms = 4;
  std::set<std::string> terms;
  for (const ClassTraffic* traffic : group) {
    if (terms.size() > most_terms) break;
    const ClassMarking& marking = traffic->marking;
    if (!marking.dscp) return "rdma && " + frames_filter(span);
    terms.insert(fmt::format("{} == {}",
                             traffic->src.is_ipv4() ? "ip.dsfield.dscp" : "ipv6.tclass.dscp",
                             *marking.dscp));
  }
  if (terms.size() > most_terms) return "rdma && " + frames_filter(span);
  const bool several = terms.size() > 1;
  return fmt::format("rdma && {}{}{} && {}", several ? "(" : "", fmt::join(terms, " || "),
                     several ? ")" : "", frames_filter(span));
}

Finding about_traffic(const TrafficList& group, const Verdicts& out) {
  const ClassTraffic& lead = *heaviest(group);
  std::vector<StreamId> streams;
  std::vector<HostPair> pairs;
  for (const ClassTraffic* traffic : group) {
    streams.insert(streams.end(), traffic->streams.begin(), traffic->streams.end());
    pairs.emplace_back(std::minmax(traffic->src, traffic->dst));
  }
  std::sort(pairs.begin(), pairs.end());
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());

  Finding finding = out.about(lead.src, lead.dst, std::move(streams));
  if (pairs.size() > 1) {
    finding.subject =
        fmt::format("{} → {} and {}", out.host(lead.src), out.host(lead.dst),
                    counted(pairs.size() - 1, "more pair of hosts", "more pairs of hosts"));
    std::set<Address> others;
    for (const HostPair& pair : pairs) others.insert({pair.first, pair.second});
    others.erase(lead.src);
    others.erase(lead.dst);
    finding.hosts.insert(finding.hosts.end(), others.begin(), others.end());
  }
  for (const ClassTraffic* traffic : group) {
    finding.span.include(traffic->span);
    if (finding.frames.size() < Sightings::most_frames) finding.cite(traffic->span.first);
  }
  finding.filter = traffic_filter(group, finding.span);
  return finding;
}

Finding about_pauses(const Pauses& pauses, const Facts& facts, const Verdicts& out) {
  Finding finding;
  if (const TrafficList held = traffic_held_by(pauses, facts); !held.empty()) {
    Finding traffic = about_traffic(held, out);
    finding.hosts = std::move(traffic.hosts);
    finding.streams = std::move(traffic.streams);
  }
  finding.subject =
      fmt::format("{}  {}", device_text(pauses.sender, facts, out), priority_text(pauses.priority));
  finding.identify_by(mac_text(pauses.sender));
  if (pauses.priority != all_priorities) finding.priority = pauses.priority;
  finding.evidence = {{"sender", mac_text(pauses.sender)},
                      {"priority", finding.priority ? Json(pauses.priority) : Json("all")},
                      {"pause_requests", pauses.requests.count},
                      {"paused_s", to_seconds(pauses.paused)},
                      {"paused_percent", pauses.paused_percent},
                      {"longest_s", to_seconds(pauses.longest.duration())},
                      {"link_speed", pauses.speed.bits_per_second},
                      {"link_speed_stated", pauses.speed.stated()}};
  return finding;
}

}  // namespace rdmascope
