#include <algorithm>
#include <set>

#include "rules/job_wording.h"

namespace rdmascope::rules {
namespace {

using StopKind = job::Standstill::Kind;

/// By StopKind.
constexpr std::string_view stop_kind_names[] = {"stopped-process", "stopped",   "unreachable",
                                                "out-of-view",     "ambiguous", "perhaps-finished"};

void describe_stopped(const job::Job& job, const job::Standstill& stop, Finding& finding) {
  const std::string who = job::capitalised(finding.subject);
  finding.summary +=
      fmt::format(" The waits lead to {}, which has what it needs to go on.", finding.subject);
  if (stop.kind == StopKind::stopped_process) {
    finding.summary += " Its NIC went on acknowledging packets after it had stopped sending.";
    finding.blame =
        who +
        " has stopped. Its NIC answered to the last, so look first at its process and its GPU.";
  } else {
    finding.summary +=
        " Nothing was sent to it afterwards that would show whether its NIC answers.";
    finding.blame = who + " has stopped, or has lost its link.";
  }
  if (!stop.rank && job.numbering == job::Numbering::ranks)
    finding.summary += " The network cannot tell apart the ranks within that host.";
  finding.culprit = Culprit{Culprit::Where::host, finding.hosts};
  finding.advice =
      "On that host, take a stack of the rank's process (py-spy dump, gdb), and look for Xid "
      "errors in dmesg. The timeouts in the other ranks' logs are symptoms.";
}

void describe_unreachable(const job::Job& job, const job::Standstill& stop, Finding& finding,
                          const Verdicts& out) {
  if (stop.members.size() == 1) {
    finding.summary += fmt::format(" Packets to or from {} go unacknowledged.", finding.subject);
    finding.blame = job::capitalised(finding.subject) +
                    " is cut off: its link or its host is dead, or its process has exited.";
  } else {
    finding.summary += fmt::format(" Packets between {} go unacknowledged.", finding.subject);
    std::vector<job::MemberId> next = stop.members;
    std::erase_if(next, [&](job::MemberId id) { return job.members[id].in_view; });
    next.resize(std::min<std::size_t>(next.size(), 1));
    finding.blame = fmt::format(
        "The link or the host of {} or of {} is dead, or the path between them; {}.",
        job::hosts_text(job, {&stop.members[0], 1}, out),
        job::hosts_text(job, {&stop.members[1], 1}, out),
        next.empty() ? "the packets cannot tell which, so check both ports"
                     : fmt::format("capture on {} next", job::hosts_text(job, next, out)));
    finding.evidence["capture_next"] = job::addresses_json(job, next);
  }
  finding.blame_network(finding.hosts);
  finding.locates_causes = true;
  finding.advice =
      "Check that the host is up and its port active (ibstat), then the switch's port, and whether "
      "the rank's process is still there.";
}

void describe_untraced(const job::Job& job, const job::Standstill& stop, Finding& finding,
                       const Verdicts& out) {
  const std::string hosts = job::hosts_text(job, stop.members, out);
  finding.summary +=
      stop.kind == StopKind::out_of_view
          ? fmt::format(" The waits lead to {}, whose own waits lie outside the capture.", hosts)
          : fmt::format(" The waits do not single out one of {}.", hosts);
  finding.blame =
      fmt::format("The capture cannot tell which rank stopped; capture on {} next.", hosts);
  finding.subject = "the job, waiting for " + hosts;
  finding.hosts_identify = false;
  finding.evidence = {{"rank", nullptr},
                      {"ranks", Json::array()},
                      {"capture_next", job::addresses_json(job, stop.members)}};
  finding.advice = fmt::format(
      "While the job still hangs, take stacks of the ranks on {}. A capture shows the waits "
      "only if it began before the hang, so start it with the job's next run.",
      hosts);
}

void judge_standstill(const job::Job& job, const job::Standstill& stop, Verdicts& out) {
  const auto silence = static_cast<double>(stop.silence);
  const double usual =
      out.threshold("min_earlier_waits") * static_cast<double>(stop.longest_earlier_wait);
  // No ordinary wait leaves packets unacknowledged.
  if (stop.kind != StopKind::unreachable && silence <= usual) return;
  const double least = out.threshold("min_silence_ms") * millisecond;
  const std::string hosts = job::hosts_text(job, stop.members, out);
  if (silence < least) {
    if (silence > std::max(usual, least / 20) && stop.kind != StopKind::perhaps_finished) {
      out.inconclusive(fmt::format(
          "the job had been waiting for {} for {} when the capture ended, which is too short to "
          "call a hang; capture for longer",
          hosts, human_duration(stop.silence)));
    }
    return;
  }
  if (stop.kind == StopKind::perhaps_finished) {
    return out.inconclusive(fmt::format(
        "the job's last collective looks unfinished, but a broadcast or a missed packet would look "
        "the same; if the job hangs, capture on {} next",
        hosts));
  }
  std::set<job::MemberId> waiters;
  for (const job::Wait& wait : stop.waits) waiters.insert(wait.waiter);
  Finding finding = job::finding_about(job, stop, out);
  finding.summary = fmt::format(
      "A collective stopped part-way, and nothing moved in the last {} of the capture, with {} of "
      "{}{} waiting.",
      human_duration(stop.silence), grouped(waiters.size()),
      counted(job.members.size(), job.hides_ranks ? "host" : "rank"),
      job.is_wholly_in_view() ? "" : " seen");
  if (stop.kind == StopKind::unreachable) {
    describe_unreachable(job, stop, finding, out);
  } else if (stop.is_untraced()) {
    describe_untraced(job, stop, finding, out);
  } else {
    describe_stopped(job, stop, finding);
  }
  finding.time_lost = stop.silence;
  if (stop.kind == StopKind::stopped ||
      (stop.kind != StopKind::unreachable && stop.silence < second))
    finding.confidence = Confidence::medium;
  finding.evidence.update({{"kind", stop_kind_names[static_cast<int>(stop.kind)]},
                           {"silence_s", to_seconds(stop.silence)},
                           {"waiting", waiters.size()}});
  out.add(std::move(finding));
}

}  // namespace

extern const Rule job_hang{
    .id = "job-hang",
    .severity = Severity::error,
    .meaning = "A collective stopped part-way. The culprit is the rank that waits for nobody.",
    .details =
        "A receiver whose clear-to-send has no data waits for the sender, and a sender with no "
        "clear-to-send waits for the receiver. A rank whose NIC still acknowledges has a stopped "
        "process; one that acknowledges nothing has a dead link or host, or has exited. A host "
        "that died after the last packet to it looks like a stopped process. The capture must "
        "begin before the hang, and hold some frame of any kind from well after it: a job that "
        "finished, or a capture that just ends, is no hang. Where the waits lead out of the "
        "capture there is no culprit, and the finding names the host to capture next.",
    .advice =
        "Look at the rank that the waits lead to: its process, its GPU and its link. The timeouts "
        "in the other ranks' logs are symptoms.",
    .thresholds = {{"min_silence_ms", 200, "How long nothing must have moved."},
                   {"min_earlier_waits", 5,
                    "The same, in multiples of the longest wait from which the job had gone on."}},
    .explains = {"receiver-not-ready"},
    .reads = topic::streams,
    .doubt_leaves_unproven = true,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      const auto* found = facts.find<job::JobFacts>();
      if (found == nullptr) return;
      for (const job::Job& job : found->jobs) {
        if (job.standstill) judge_standstill(job, *job.standstill, out);
      }
    }};

}  // namespace rdmascope::rules
