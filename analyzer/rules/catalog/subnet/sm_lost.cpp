#include "rules/rule.h"
#include "rules/subnet_wording.h"

namespace rdmascope::rules {
namespace {

void report_lost_manager(const SubnetModel& model, const ManagerLoss& loss, Verdicts& out) {
  const Manager& manager = model.managers[loss.manager];
  const Nanos silence =
      Span{loss.last_heard.frame != 0 ? loss.last_heard : loss.unanswered.span.first, loss.until}
          .duration();
  std::vector<std::string> signs;
  if (loss.sweep_period != 0)
    signs.push_back(fmt::format("stopped sweeping, which it had done every {}",
                                human_duration(loss.sweep_period)));
  if (loss.unanswered)
    signs.push_back(fmt::format(
        "left {} unanswered",
        counted(loss.unanswered.count, "poll, query or trap", "polls, queries or traps")));
  Finding finding;
  finding.subject = manager_label(model, loss.manager);
  finding.variant = fmt::format("lid={}", manager.lid);
  finding.cite(loss.last_heard);
  finding.cite(loss.unanswered);
  finding.span.include(loss.until);
  finding.summary = fmt::format("The master subnet manager {}. ", fmt::join(signs, ", and "));
  if (loss.last_heard.frame != 0)
    finding.summary += fmt::format("It was last heard {}. ", out.when(loss.last_heard));
  if (!loss.successor) {
    finding.summary += fmt::format(
        "No other took over in the {} until the capture ends. Switches keep forwarding, but no "
        "failure is routed around and no new path can be looked up.",
        human_duration(silence));
  } else if (*loss.successor == loss.manager) {
    finding.summary += fmt::format("It was back after {}.", human_duration(silence));
  } else {
    finding.summary += fmt::format("After {}, {} took over.", human_duration(silence),
                                   manager_label(model, *loss.successor));
    finding.advice =
        "Find in its log why the manager ended, and start it again as a standby. A lower "
        "sminfo_polling_timeout or polling_retry_number makes a standby take over sooner.";
  }
  if (!loss.unanswered) finding.confidence = Confidence::medium;
  finding.evidence = {
      {"lid", manager.lid != 0 ? Json(manager.lid) : Json()},
      {"silence_s", to_seconds(silence)},
      {"unanswered_requests", loss.unanswered.count},
      {"sweep_period_s", loss.sweep_period != 0 ? Json(to_seconds(loss.sweep_period)) : Json()},
      {"replaced", loss.successor.has_value()}};
  out.add(std::move(finding));
}

}  // namespace

extern const Rule sm_lost{
    .id = "sm-lost",
    .severity = Severity::warning,
    .meaning = "The master subnet manager stopped answering or sweeping.",
    .details =
        "Either three requests in a row to the master go unanswered (SMInfo polls, SA queries or "
        "traps), or its periodic sweeps, once they have shown a rhythm, stop for three and a half "
        "periods while the capture goes on. From another node's link, a broken path to the manager "
        "looks the same. A capture that merely holds no manager's traffic raises nothing.",
    .advice =
        "Check with sminfo, and start the manager (systemctl start opensm). Run a standby on "
        "another host or on a managed switch.",
    .blame =
        "The subnet manager's process, its host or its link. A capture at that host would tell.",
    .explains = {"sm-handover", "unreachable-lid", "no-response", "outage"},
    .reads = topic::subnet,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      if (!facts.subnet.model) return;
      for (const ManagerLoss& loss : facts.subnet.model->manager_losses)
        report_lost_manager(*facts.subnet.model, loss, out);
    }};

}  // namespace rdmascope::rules
