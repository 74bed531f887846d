#include <algorithm>
#include <map>
#include <set>

#include "rules/fabric/hotspots.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

Nanos paused_within(const Pauses& pauses, const Span& span) {
  return pauses.history.paused_between(span.first.time, span.last.time);
}

/// The traffic that one incast holds up.
struct IncastVictims {
  TrafficList traffic;
  /// The one that was paused longest, by which device, and for how long.
  const ClassTraffic* worst = nullptr;
  const Pauses* pauses = nullptr;
  Nanos paused = 0;
  /// For how long that one ran unpaused while the incast was not running.
  Nanos free_run = 0;
};

void add_victims(const Pauses& pauses, const Incast& incast, const std::set<Address>& hot_receivers,
                 const Facts& facts, double least_share, IncastVictims& victims) {
  // A queue takes a moment to fill and to drain.
  const Nanos slack = incast.span.duration() / 10;
  Span during = incast.span;
  during.first.time -= slack;
  during.last.time += slack;
  if (!pauses.holds_data() || paused_within(pauses, during) < pauses.paused / 10 * 9) return;
  const TrafficList held = traffic_held_by(pauses, facts);
  std::map<Address, std::set<Address>> senders;
  for (const ClassTraffic* traffic : held) senders[traffic->dst].insert(traffic->src);
  const bool shares_link = senders.contains(incast.receiver);
  const TrafficList hot = incast.traffic();
  if (pauses.priority != all_priorities && pauses.priority != heaviest(hot)->priority.value) return;

  for (const ClassTraffic* traffic : held) {
    const bool converges_too = 2 * senders[traffic->dst].size() > incast.flows.size();
    if (hot_receivers.contains(traffic->dst) || converges_too || traffic->packets < 32) continue;
    const Nanos common = overlap(traffic->span, incast.span);
    const Nanos paused = paused_within(pauses, traffic->span);
    if (common <= 0 || to_seconds(paused) < least_share * to_seconds(common)) continue;
    const Nanos apart = traffic->span.duration() - overlap(traffic->span, during);
    const Nanos free_run = apart >= common / 10 ? apart : 0;
    // On another link, only pauses that come and go with the incast tie the two together.
    if (!shares_link && free_run == 0) continue;
    // A host that pauses its own traffic is slow itself.
    if (host_behind(pauses.sender, facts)) return;
    if (std::ranges::count(victims.traffic, traffic) == 0) victims.traffic.push_back(traffic);
    if (paused > victims.paused) victims = {victims.traffic, traffic, &pauses, paused, free_run};
  }
}

Finding victims_finding(const Incast& incast, const IncastVictims& victims, const Facts& facts,
                        const Verdicts& out) {
  const Pauses& pauses = *victims.pauses;
  const ClassTraffic& worst = *victims.worst;
  const std::string hotspot = out.host(incast.receiver);
  Finding finding = about_traffic(victims.traffic, out);
  finding.identify_by(incast.receiver.text());
  if (pauses.priority != all_priorities) finding.priority = pauses.priority;
  finding.span = pauses.requests.span;
  finding.frames.assign(pauses.requests.frames.begin(), pauses.requests.frames.end());
  finding.filter = pause_filter(pauses, finding.span);
  finding.time_lost = victims.paused;
  finding.summary = fmt::format(
      "The data from {} to {} was paused for {} of its time, while {} converged on another host, "
      "{}. A pause stops a whole priority, so it holds up traffic that has no part in the incast. "
      "The pauses came from {}, {}.{}{}",
      out.host(worst.src), out.host(worst.dst),
      percent(to_seconds(victims.paused), to_seconds(worst.span.duration())),
      counted(incast.flows.size(), "sender"), hotspot, device_text(pauses.sender, facts, out),
      out.when(finding.span),
      victims.free_run != 0
          ? fmt::format(" In the {} that it ran without the incast, it was hardly paused.",
                        human_duration(victims.free_run))
          : " The capture never shows it without the incast, so a slow receiver of its own is not "
            "ruled out.",
      speed_caveat(pauses.speed));
  if (victims.free_run == 0) finding.confidence = Confidence::medium;
  // Replays of its own lengthen a flow and draw pauses too, so the incast's part in it is unclear.
  const auto loses = [&](const ClassTraffic* each) { return !losses_on(*each, facts).empty(); };
  if (std::ranges::all_of(victims.traffic, loses)) {
    finding.severity = Severity::note;
    finding.summary += " It also lost packets, so the pauses are not all that held it up.";
  }
  finding.blame_network({incast.receiver});
  finding.blame = fmt::format(
      "The incast at the switch port towards {}. The traffic that it holds up is only a victim.",
      hotspot);
  finding.advice = fmt::format(
      "Make the senders to {} slow down before PFC does: enable ECN on their traffic, and have the "
      "switches mark below the PFC threshold. "
      "Otherwise have fewer hosts send there at once, or give the two kinds of traffic separate "
      "priorities.",
      hotspot);
  finding.evidence = {{"hotspot", incast.receiver.text()},
                      {"senders", incast.flows.size()},
                      {"paused_by", mac_text(pauses.sender)},
                      {"paused_s", to_seconds(victims.paused)}};
  return finding;
}

void check_victims(const Facts& facts, const Policy& policy, Verdicts& out) {
  if (facts.fabric.pauses.empty()) return;
  const std::vector<Incast> incasts = find_incasts(facts, policy);
  std::set<Address> hot_receivers;
  for (const Incast& incast : incasts) hot_receivers.insert(incast.receiver);
  for (const Incast& incast : incasts) {
    IncastVictims victims;
    for (const Pauses& pauses : facts.fabric.pauses)
      add_victims(pauses, incast, hot_receivers, facts, out.threshold("min_paused_percent") / 100,
                  victims);
    if (victims.worst != nullptr) out.add(victims_finding(incast, victims, facts, out));
  }
}

}  // namespace

extern const Rule congestion_victim{
    .id = "congestion-victim",
    .severity = Severity::warning,
    .meaning =
        "Traffic to an uncongested host is held up by pauses that another host's incast causes.",
    .details =
        "It needs the incast of `congestion-hotspot` in the same capture, and a switch whose "
        "pauses fall within that incast's time. A capture on the victim's own link shows the "
        "pauses but not their cause; one on an uplink of its leaf shows both. A victim that never "
        "runs without the incast could also have a slow receiver, and the finding then says so. It "
        "is a note where the victim loses packets too.",
    .advice =
        "Slow the incast's senders with ECN before PFC is needed, or separate the two by priority.",
    .thresholds = {{"min_paused_percent", 10,
                    "The victim's paused share of the time that it runs beside the incast"}},
    .reads = topic::traffic_classes | topic::congestion | topic::pauses,
    .check = check_victims};

}  // namespace rdmascope::rules
