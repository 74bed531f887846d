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

/// `unexplained_pauses` has a bit for each priority that is paused though nothing is seen on it.
std::optional<Exposure> exposure_of(const ClassTraffic& lane, const ClassPlan& plan, bool loses,
                                    unsigned unexplained_pauses, const Facts& facts) {
  const std::uint8_t priority = lane.priority.value;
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
  const unsigned paused = paused_priorities(facts);
  const std::optional<unsigned> advertised = advertised_lossless(lane.interface, facts);
  if (advertised && (*advertised >> priority & 1) == 0 && facts.totals.pause_frames == 0) {
    return exposed("dcbx", "DCBX enables PFC on " + lossless_text(codes_in(*advertised)));
  }
  if (advertised || plan.lossless_priorities || paused == 0 || (paused >> priority & 1) != 0) {
    return std::nullopt;
  }
  // A lossless priority that is not congested is not paused either.
  const bool usually_lossless = priority == 3 || priority == 4;
  if (!loses && (usually_lossless || unexplained_pauses != paused)) return std::nullopt;
  return exposed("pfc", "the PFC frames pause " + lossless_text(codes_in(paused)));
}

void report_exposure(const Exposure& exposure, const Lanes& lanes, const Facts& facts,
                     Verdicts& out) {
  const ClassTraffic& lead = *heaviest(lanes);
  std::set<const Sightings*> counted_once;
  std::uint64_t losses = 0;
  for (const ClassTraffic* lane : lanes) {
    for (const Sightings* loss : losses_on(*lane, facts))
      losses += counted_once.insert(loss).second ? loss->count : 0;
  }
  Finding finding = about_lanes(lanes, out);
  finding.severity = exposure.loses ? Severity::error : Severity::warning;
  finding.priority = exposure.priority;
  finding.summary = fmt::format(
      "RoCE runs on priority {} ({}), and {}. {}", exposure.priority, marking_text(lead.marking),
      exposure.words,
      exposure.loses
          ? fmt::format("Among its {} there {}.", counted(packets_in(lanes), "packet"),
                        losses == 1 ? "was 1 loss" : "were " + counted(losses, "loss", "losses"))
          : "Nothing was lost here, but a full queue will drop its packets.");
  const bool guessed = lead.priority.assumed() && lead.marking.dscp > 0;
  if (guessed)
    finding.summary += " The priority is by the usual DSCP map; `dscp_to_priority` gives yours.";
  if (guessed || exposure.basis == "pfc") finding.confidence = Confidence::medium;
  finding.counters = {{fmt::format("rx_prio{}_pause", exposure.priority), out.host(lead.src)}};
  finding.evidence = {
      {"priority", exposure.priority}, {"basis", exposure.basis}, {"losses", losses}};
  out.add(std::move(finding));
}

void check_unprotected(const Facts& facts, const Policy& policy, Verdicts& out) {
  unsigned unexplained_pauses = paused_priorities(facts);
  for (const ClassTraffic& lane : facts.fabric.lanes)
    unexplained_pauses &= ~(1U << lane.priority.value);
  std::map<Exposure, Lanes> groups;
  for_each_conversation(facts, policy, [&](const Conversation& hosts) {
    for (const ClassTraffic* lane : hosts.data) {
      if (!lane->is_roce()) continue;
      const bool loses = !losses_on(*lane, facts).empty();
      if (!loses && hosts.is_light(*lane)) continue;
      if (const auto exposure = exposure_of(*lane, hosts.plan, loses, unexplained_pauses, facts)) {
        groups[*exposure].push_back(lane);
      }
    }
  });
  for (const auto& [exposure, lanes] : groups) report_exposure(exposure, lanes, facts, out);
}

}  // namespace

extern const Rule unprotected_priority{
    .id = "unprotected-priority",
    .severity = Severity::error,
    .meaning = "RoCE runs on a priority that is not lossless.",
    .details =
        "An error when the traffic also loses packets, and otherwise a warning. The lossless "
        "priorities come from the policy and from DCBX. With neither, PFC frames for other "
        "priorities are weaker evidence: they count when the traffic loses packets, or when "
        "nothing at all is seen on the priorities that they pause. `lossless_priorities = []` "
        "declares a fabric that is lossy by design.",
    .advice =
        "Move RoCE to the lossless priority, or enable PFC on its priority on every NIC and "
        "switch port (`dcb pfc set dev DEV prio-pfc 3:on`, `mlnx_qos -i DEV --pfc "
        "0,0,0,1,0,0,0,0`).",
    .explains = {"packet-loss", "retransmission-storm", "ack-timeout"},
    .check = check_unprotected};

}  // namespace rdmascope::rules
