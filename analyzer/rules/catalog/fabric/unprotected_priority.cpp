#include <algorithm>
#include <map>
#include <set>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

/// Who says that a priority is lossy.
struct Exposure {
  std::string basis;
  std::string words;
  std::uint8_t priority = 0;
  bool loses = false;

  friend auto operator<=>(const Exposure&, const Exposure&) = default;
};

std::string lossless_text(const CodeSet& priorities) {
  return priorities.empty() ? "no priority" : "only priority " + codes_text(priorities, "and");
}

/// PFC that is off on every priority of a NIC is a choice, and is questioned only by a loss or by
/// the policy.
std::optional<Exposure> exposure_by_settings(const ClassTraffic& traffic, const ClassPlan& plan,
                                             bool loses, const Policy& policy,
                                             const Verdicts& out) {
  if (plan.lossless_priorities && plan.lossless_priorities->empty()) return std::nullopt;
  for (const Address& host : {traffic.dst, traffic.src}) {
    const auto pfc = policy.host_pfc.find(host);
    if (pfc == policy.host_pfc.end() || pfc->second.contains(traffic.priority.value) ||
        (pfc->second.empty() && !loses && !plan.lossless_priorities))
      continue;
    return Exposure{"settings",
                    fmt::format("the settings of {} enable PFC on {}", out.host(host),
                                lossless_text(pfc->second)),
                    traffic.priority.value, loses};
  }
  return std::nullopt;
}

/// `paused` has a bit for each priority that is paused on its link, and `used` for each that any
/// traffic is seen on.
std::optional<Exposure> exposure_of(const ClassTraffic& traffic, const ClassPlan& plan, bool loses,
                                    unsigned paused, unsigned used, const Facts& facts) {
  const std::uint8_t priority = traffic.priority.value;
  const auto exposed = [&](const char* basis, std::string words) {
    return Exposure{basis, std::move(words), priority, loses};
  };
  if (const std::optional<CodeSet>& lossless = plan.lossless_priorities) {
    if (lossless->empty()) return std::nullopt;
    if (!lossless->contains(priority)) {
      return exposed("policy",
                     fmt::format("the policy makes {} lossless", lossless_text(*lossless)));
    }
  }
  const std::optional<unsigned> advertised = advertised_lossless(traffic.interface, facts);
  if (advertised && (*advertised >> priority & 1) == 0 && facts.totals.pause_frames == 0) {
    return exposed("dcbx", "DCBX enables PFC on " + lossless_text(codes_in(*advertised)));
  }
  if (advertised || plan.lossless_priorities || paused == 0 || (paused >> priority & 1) != 0) {
    return std::nullopt;
  }
  // A lossless priority that is not congested is not paused either.
  const bool usually_lossless = priority == 3 || priority == 4;
  if (!loses && (usually_lossless || (paused & used) != 0)) return std::nullopt;
  return exposed("pfc", "the PFC frames on its link pause " + lossless_text(codes_in(paused)));
}

void report_exposure(const Exposure& exposure, const TrafficList& group, const Facts& facts,
                     Verdicts& out) {
  const ClassTraffic& lead = *heaviest(group);
  std::set<const Sightings*> counted_once;
  std::uint64_t losses = 0;
  for (const ClassTraffic* traffic : group) {
    for (const Sightings* loss : losses_on(*traffic, facts))
      losses += counted_once.insert(loss).second ? loss->count : 0;
  }
  Finding finding = about_traffic(group, out);
  finding.identify_by(exposure.loses ? exposure.basis + ",loses" : exposure.basis);
  finding.severity = exposure.loses ? Severity::error : Severity::warning;
  finding.priority = exposure.priority;
  finding.summary = fmt::format(
      "RoCE runs on priority {} ({}), and {}. {}", exposure.priority, marking_text(lead.marking),
      exposure.words,
      exposure.loses
          ? fmt::format("Among its {} there {}.", counted(packets_in(group), "packet"),
                        losses == 1 ? "was 1 loss" : "were " + counted(losses, "loss", "losses"))
          : "Nothing was lost here, but a full queue will drop its packets.");
  const bool guessed = lead.priority.assumed() && lead.marking.dscp > 0;
  if (guessed)
    finding.summary += " The priority is by the usual DSCP map; `dscp_to_priority` gives yours.";
  if (guessed || exposure.basis == "pfc") finding.confidence = Confidence::medium;
  finding.evidence = {
      {"priority", exposure.priority}, {"basis", exposure.basis}, {"losses", losses}};
  out.add(std::move(finding));
}

void check_unprotected(const Facts& facts, const Policy& policy, Verdicts& out) {
  const PausedLinks links{facts};
  unsigned used = 0;
  for (const ClassTraffic& traffic : facts.fabric.classes) used |= 1U << traffic.priority.value;
  std::map<Exposure, TrafficList> groups;
  for_each_conversation(facts, policy, [&](const Conversation& hosts) {
    for (const ClassTraffic* traffic : hosts.data) {
      if (!traffic->is_roce()) continue;
      const bool loses = !losses_on(*traffic, facts).empty();
      if (!loses && hosts.is_light(*traffic)) continue;
      auto exposure =
          exposure_of(*traffic, hosts.plan, loses, links.priorities_on(*traffic), used, facts);
      // A NIC's own settings say more than pauses on other priorities do.
      if (!exposure || (exposure->basis == "pfc" && policy.host_pfc.contains(traffic->dst)))
        exposure = exposure_by_settings(*traffic, hosts.plan, loses, policy, out);
      if (exposure) groups[*exposure].push_back(traffic);
    }
  });
  for (const auto& [exposure, group] : groups) report_exposure(exposure, group, facts, out);
}

}  // namespace

extern const Rule unprotected_priority{
    .id = "unprotected-priority",
    .severity = Severity::error,
    .meaning = "RoCE runs on a priority that is not lossless.",
    .details =
        "An error when the traffic also loses packets, and otherwise a warning. The lossless "
        "priorities come from the policy, from DCBX, and from the hosts' settings in `--counters`. "
        "With none of those, PFC frames for other "
        "priorities are weaker evidence: they count when the traffic loses packets, or when "
        "nothing at all is seen on the priorities that they pause. `lossless_priorities = []` "
        "declares a fabric that is lossy by design.",
    .advice =
        "Move RoCE to the lossless priority, or enable PFC on its priority on every NIC and switch "
        "port (`dcb pfc set dev DEV prio-pfc 3:on`, `mlnx_qos -i DEV --pfc 0,0,0,1,0,0,0,0`). `dcb "
        "pfc show dev DEV` lists the priorities that have it; a NIC has no pause counter for the "
        "others.",
    .blame =
        "A setting: either the senders use the wrong class, or the fabric lacks PFC on theirs. No "
        "capture shows which was meant.",
    .explains = {"packet-loss", "retransmission-storm", "ack-timeout"},
    .reads = topic::traffic_classes | topic::streams | topic::pauses | topic::dcbx,
    .checklist = {{CheckLine::lossless_priority, 2}},
    .check = check_unprotected};

}  // namespace rdmascope::rules
