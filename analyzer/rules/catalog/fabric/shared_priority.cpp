#include <netinet/in.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

/// The traffic of one priority on one interface.
struct Queue {
  TrafficList roce;
  std::vector<const Burst*> bursts;
};

/// The part of some bytes, spread evenly over `span`, that falls within `window`.
double bytes_within(std::uint64_t bytes, const Span& span, const Span& window) {
  const Nanos common = overlap(span, window);
  if (common < 0) return 0;
  if (span.duration() == 0) return static_cast<double>(bytes);
  return 1.0 * bytes * std::min(common, span.duration()) / span.duration();
}

bool runs_against(const ClassTraffic& a, const ClassTraffic& b) {
  if (a.src == b.src || a.dst == b.dst) return false;
  if (a.src == b.dst || a.dst == b.src) return true;
  return a.src_mac != b.src_mac && (a.src_mac == b.dst_mac || a.dst_mac == b.src_mac);
}

/// Other traffic that went the same way as RoCE, at the same time.
struct Rivalry {
  TrafficList roce;
  std::vector<const Burst*> bursts;
  Span span;
  double other_bytes = 0;
  double roce_bytes = 0;
};

Rivalry rivalry_in(const Queue& queue, const Facts& facts) {
  constexpr std::size_t most_bursts = 256;
  std::vector<const Burst*> bursts = queue.bursts;
  std::stable_sort(bursts.begin(), bursts.end(),
                   [](auto* a, auto* b) { return a->bytes > b->bytes; });
  bursts.resize(std::min(bursts.size(), most_bursts));
  Rivalry rivalry;
  std::set<const ClassTraffic*> met;
  for (const Burst* burst : bursts) {
    Span window;
    for (const ClassTraffic* traffic : queue.roce) {
      if (overlap(traffic->span, burst->span) < 0 ||
          runs_against(*traffic, facts.fabric.classes[burst->traffic]))
        continue;
      window.include(traffic->span);
      met.insert(traffic);
    }
    if (window.empty()) continue;
    rivalry.bursts.push_back(burst);
    rivalry.span.include(burst->span);
    rivalry.other_bytes += bytes_within(burst->bytes, burst->span, window);
  }
  rivalry.roce.assign(met.begin(), met.end());
  for (const ClassTraffic* traffic : met)
    rivalry.roce_bytes += bytes_within(traffic->bytes, traffic->span, rivalry.span);
  return rivalry;
}

/// What RoCE suffered meanwhile.
struct Harm {
  std::uint64_t losses = 0;
  std::uint64_t pauses = 0;
};

Harm harm_during(const Rivalry& rivalry, const Facts& facts) {
  const auto meanwhile = [&](const Span& span, Nanos slack) {
    return std::any_of(rivalry.bursts.begin(), rivalry.bursts.end(),
                       [&](const Burst* burst) { return overlap(burst->span, span) >= -slack; });
  };
  Harm harm;
  std::set<const Sightings*> seen;
  for (const ClassTraffic* traffic : rivalry.roce) {
    const Nanos slack = std::max(millisecond, 4 * round_trip_of(traffic->streams, facts));
    for (const Sightings* loss : losses_on(*traffic, facts)) {
      if (meanwhile(loss->span, slack) && seen.insert(loss).second) harm.losses += loss->count;
    }
  }
  for (const Pauses& pauses : facts.fabric.pauses) {
    const TrafficList held = traffic_held_by(pauses, facts);
    const auto rival = [&](auto* traffic) {
      return std::binary_search(rivalry.roce.begin(), rivalry.roce.end(), traffic);
    };
    if (std::any_of(held.begin(), held.end(), rival) &&
        meanwhile(pauses.requests.span, millisecond)) {
      harm.pauses += pauses.stretches;
    }
  }
  return harm;
}

void report_rivalry(const Rivalry& rivalry, const Facts& facts, Verdicts& out) {
  const Burst& largest = *rivalry.bursts.front();
  const ClassTraffic& other = facts.fabric.classes[largest.traffic];
  const ClassTraffic& roce = *heaviest(rivalry.roce);
  const Harm harm = harm_during(rivalry, facts);
  const char* protocol = other.ip_protocol == IPPROTO_TCP   ? "TCP"
                         : other.ip_protocol == IPPROTO_UDP ? "UDP"
                                                            : "traffic";
  std::vector<std::string> suffered;
  if (harm.losses != 0) suffered.push_back(counted(harm.losses, "loss", "losses"));
  if (harm.pauses != 0) suffered.push_back(counted(harm.pauses, "pause"));

  Finding finding = about_traffic(rivalry.roce, out);
  finding.identify_by(fmt::format("interface={}", roce.interface));
  finding.priority = roce.priority.value;
  finding.summary = fmt::format(
      "RoCE shares priority {} ({}) with bulk {}{}. Other traffic made up {} of the bytes in that "
      "class ({}) {}, {}.",
      roce.priority.value, marking_text(roce.marking), protocol,
      other.src.is_set() ? fmt::format(" from {} to {}", out.host(other.src), out.host(other.dst))
                         : "",
      percent(rivalry.other_bytes, rivalry.other_bytes + rivalry.roce_bytes),
      human_bytes(rivalry.other_bytes), out.when(rivalry.span),
      suffered.empty() ? "with no harm to RoCE that this capture shows"
                       : "while RoCE suffered " + listed(suffered));
  if (suffered.empty()) finding.severity = Severity::note;
  if (other.marking != roce.marking && (other.priority.assumed() || roce.priority.assumed())) {
    finding.confidence = Confidence::medium;
    finding.summary += fmt::format(" It carries {}, which the usual map puts in the same queue.",
                                   marking_text(other.marking));
  }
  finding.span = rivalry.span;
  finding.frames = {largest.span.first.frame};
  finding.filter = frames_filter(finding.span);
  finding.evidence = {
      {"priority", roce.priority.value},
      {"other_bytes", std::llround(rivalry.other_bytes)},
      {"other_share", rivalry.other_bytes / (rivalry.other_bytes + rivalry.roce_bytes)},
      {"losses", harm.losses},
      {"pauses", harm.pauses}};
  out.add(std::move(finding));
}

void check_shared_priority(const Facts& facts, const Policy&, Verdicts& out) {
  std::map<std::pair<std::uint16_t, std::uint8_t>, Queue> queues;
  for (const Burst& burst : facts.fabric.bursts) {
    const ClassTraffic& traffic = facts.fabric.classes[burst.traffic];
    queues[{traffic.interface, traffic.priority.value}].bursts.push_back(&burst);
  }
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    const auto queue = queues.find({traffic.interface, traffic.priority.value});
    if (queue != queues.end() && traffic.is_roce_data()) queue->second.roce.push_back(&traffic);
  }
  for (const auto& [key, queue] : queues) {
    const Rivalry rivalry = rivalry_in(queue, facts);
    const double all_bytes = rivalry.other_bytes + rivalry.roce_bytes;
    if (rivalry.other_bytes > 0 && rivalry.other_bytes >= out.threshold("min_kilobytes") * 1000 &&
        rivalry.other_bytes >= out.threshold("min_share_percent") / 100 * all_bytes) {
      report_rivalry(rivalry, facts, out);
    }
  }
}

}  // namespace

extern const Rule shared_priority{
    .id = "shared-priority",
    .severity = Severity::warning,
    .meaning = "Bulk traffic that is not RDMA shares RoCE's class, and so its queues.",
    .details =
        "Counts frames of 512 bytes or more that pass the same interface, the same way and at the "
        "same time as RoCE data of their priority. TCP fills a queue until it drops, and RoCE then "
        "resends a whole window for each drop. A warning when RoCE suffers loss or pauses "
        "meanwhile, and otherwise a note. Traffic that joins the queue from another port is out of "
        "sight: capture on the congested link, usually the receiver's.",
    .advice =
        "Give RoCE a priority of its own (commonly DSCP 26, priority 3), with PFC and ECN on it, "
        "and leave other traffic on priority 0.",
    .blame =
        "The class map, which puts RoCE and other bulk traffic in one queue. No single host is at "
        "fault.",
    .thresholds = {{"min_kilobytes", 64, "Other traffic that counts as bulk"},
                   {"min_share_percent", 10, "Its share of the bytes in the class while it runs"}},
    .explains = {"packet-loss", "retransmission-storm", "ack-timeout", "pause-without-ecn"},
    .reads = topic::traffic_classes | topic::streams | topic::pauses,
    .also_extract = AlsoExtract::other_ip,
    .checklist = {{CheckLine::lossless_priority, 1, CheckRole::fails_as_note}},
    .check = check_shared_priority};

}  // namespace rdmascope::rules
