#include <optional>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

/// The priorities that may be paused, and who says so.
struct LosslessSet {
  CodeSet priorities;
  const char* basis;
  const char* source;
  Confidence confidence = Confidence::high;
};

/// A pause frame names no hosts, so a priority that any exception makes lossless may be paused.
std::optional<LosslessSet> lossless_by_policy(const Policy& policy) {
  if (!policy.plan.lossless_priorities) return std::nullopt;
  LosslessSet lossless{*policy.plan.lossless_priorities, "policy", "the policy"};
  for (const PlanException& exception : policy.exceptions) {
    if (const auto& more = exception.plan.lossless_priorities)
      lossless.priorities.insert(more->begin(), more->end());
  }
  return lossless;
}

std::optional<LosslessSet> lossless_by_dcbx(const Pauses& pauses, const Facts& facts) {
  unsigned enabled = 0;
  bool settled = false;
  for (const LldpSpeaker& speaker : facts.fabric.speakers) {
    const std::optional<DcbxPfc>& pfc = speaker.dcbx.pfc;
    if (!pfc || speaker.interface != pauses.interface) continue;
    // The setting may have been another while the pauses were sent.
    if (speaker.pfc_since.frame > pauses.requests.span.last.frame) return std::nullopt;
    if (speaker.mac == pauses.sender && !pfc->willing)
      return LosslessSet{codes_in(pfc->enabled), "dcbx", "its own DCBX"};
    enabled |= pfc->enabled;
    settled |= !pfc->willing;
  }
  if (!settled) return std::nullopt;
  return LosslessSet{codes_in(enabled), "dcbx", "DCBX on that interface", Confidence::medium};
}

void check_unexpected_pauses(const Facts& facts, const Policy& policy, Verdicts& out) {
  const std::optional<LosslessSet> by_policy = lossless_by_policy(policy);
  for (const Pauses& pauses : facts.fabric.pauses) {
    if (pauses.priority == all_priorities) continue;
    const auto lossless = by_policy ? by_policy : lossless_by_dcbx(pauses, facts);
    if (!lossless || lossless->priorities.contains(pauses.priority)) continue;
    Finding finding = about_pauses(pauses, facts, out);
    finding.confidence = lossless->confidence;
    finding.summary = fmt::format(
        "{} sent {} for priority {} {}, asking for {} in all, but {} makes {} lossless.{}",
        device_text(pauses.sender, facts, out), counted(pauses.requests.count, "pause frame"),
        pauses.priority, out.when(pauses.requests.span), human_duration(pauses.paused),
        lossless->source,
        lossless->priorities.empty() ? "no priority"
                                     : "only priority " + codes_text(lossless->priorities, "and"),
        speed_caveat(pauses.speed));
    blame_device(pauses.sender, "which has PFC on for that priority", facts, out, finding);
    finding.cite(pauses.requests);
    finding.filter = pause_filter(pauses, finding.span);
    if (pauses.holds_data()) finding.time_lost = pauses.paused;
    finding.evidence["basis"] = lossless->basis;
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule unexpected_pause{
    .id = "unexpected-pause",
    .severity = Severity::warning,
    .meaning = "A device pauses a priority that is meant to be lossy.",
    .details =
        "A neighbour that obeys stops all traffic of that priority, often management and TCP, with "
        "no watchdog on it. One that does not obey lets the pausing port overflow. The lossless "
        "priorities come from `lossless_priorities` in the policy, or else from DCBX on the same "
        "interface; with neither, no pause is unexpected. Frames that only resume do not count.",
    .advice =
        "Compare the pausing port's PFC priorities with the plan (`dcb pfc show dev DEV`, "
        "`mlnx_qos -i DEV`). On a switch, also check that this priority is not mapped to the "
        "priority group of a lossless one, since a group is paused as a whole.",
    .reads = topic::pauses | topic::dcbx,
    .grows_with = {{"PFC frames", &Totals::pfc_frames}},
    .check = check_unexpected_pauses};

}  // namespace rdmascope::rules
