#include "rules/job_wording.h"

namespace rdmascope::rules {
namespace {

using LateKind = job::Straggler::Kind;

std::string straggler_cost(const job::Straggler& late) {
  return fmt::format("{} of the job's {} ({})", human_duration(late.cost),
                     human_duration(late.out_of),
                     percent(static_cast<double>(late.cost), static_cast<double>(late.out_of)));
}

void describe_slow_host(const job::Job& job, const job::Straggler& late, Finding& finding) {
  const std::string who = job::capitalised(finding.subject);
  const bool is_one = late.members.size() == 1;
  finding.summary =
      fmt::format("{} {} late {}, usually by {}, though {} own input had come. That cost about {}.",
                  who, is_one ? "was" : "were", counted(late.times, "time"),
                  human_duration(late.usual), is_one ? "its" : "their", straggler_cost(late));
  if (late.peers != 0)
    finding.summary +=
        fmt::format(" No other was late by more than {} in all.", human_duration(late.peers));
  if (!is_one) {
    finding.summary +=
        " These NICs exchange no packets and are late together, so they are probably in one host.";
  } else if (!late.rank && job.numbering == job::Numbering::ranks) {
    finding.summary += " The network cannot tell apart the ranks within that host.";
  }
  finding.culprit = Culprit{Culprit::Where::host, finding.hosts};
  finding.blame =
      who + (is_one ? " is" : " are") + " slow to send. The ranks that wait are not at fault.";
  finding.advice =
      "On that host, compare the GPU's clocks and throttle reasons (nvidia-smi -q -d "
      "PERFORMANCE), the data loader and the CPU load with those of its peers, and check that its "
      "rank is given no more work than they are.";
  finding.is_root = true;
}

void describe_slow_link(const job::Job& job, const job::Straggler& late, Finding& finding,
                        const Verdicts& out) {
  const bool between = late.members.size() == 2;
  const std::string sender = job::member_text(job, late.members[0], out);
  const std::string receiver = job::member_text(job, late.members.back(), out);
  finding.summary = fmt::format(
      "{} {} took {} each on the network, where like ones elsewhere in the job took {}. That cost "
      "up to {}.",
      counted(late.times, "transfer"),
      between ? fmt::format("between {} and {}", sender, receiver) : "to or from " + sender,
      human_duration(late.usual), human_duration(late.peers), straggler_cost(late));
  finding.blame_network(finding.hosts);
  finding.blame =
      between ? fmt::format(
                    "The path between {} and {} is slow. Either one's link would look the same, so "
                    "compare the speed and the counters of both ports.",
                    sender, receiver)
              : fmt::format("The link of {}, or the path to it, is slow.", sender);
  finding.advice =
      "Check the port's negotiated speed and width (ibstat, ethtool), the NIC's PCIe link (lspci "
      "-vv), and the port's error, pause and ECN counters.";
}

void judge_straggler(const job::Job& job, const job::Straggler& late, Verdicts& out) {
  const double least_percent = out.threshold("min_cost_percent") * (late.weakly_compared ? 2 : 1);
  if (100 * static_cast<double>(late.cost) < least_percent * static_cast<double>(late.out_of))
    return;
  const std::string hosts = job::hosts_text(job, late.members, out);
  if (late.kind == LateKind::out_of_view) {
    return out.inconclusive(fmt::format(
        "the job waited {} for {}, for {}. What that host was itself waiting for lies outside the "
        "capture; capture on {} next",
        counted(late.times, "time"), job::suspect_text(job, late, out), straggler_cost(late),
        hosts));
  }
  if (late.kind == LateKind::link_out_of_view) {
    return out.inconclusive(fmt::format(
        "transfers to or from {} took {} each, where like ones elsewhere took {}. Its link may be "
        "slow, or busy with traffic that lies outside the capture; capture on {} next",
        job::suspect_text(job, late, out), human_duration(late.usual), human_duration(late.peers),
        hosts));
  }
  if (late.kind == LateKind::within_clock_error) {
    return out.inconclusive(fmt::format(
        "{} seems late by {} at a time, which is within the error of the captures' clocks; capture "
        "on {} next, and read that capture alone",
        job::suspect_text(job, late, out), human_duration(late.usual), hosts));
  }
  Finding finding = job::finding_about(job, late, out);
  const bool is_host = late.kind == LateKind::slow_host;
  if (is_host) describe_slow_host(job, late, finding);
  if (!is_host) describe_slow_link(job, late, finding, out);
  finding.variant = is_host ? "slow-host" : "slow-link";
  finding.time_lost = late.cost;
  if (late.weakly_compared) finding.confidence = Confidence::medium;
  finding.evidence.update({{"kind", finding.variant},
                           {"times", late.times},
                           {"usual_s", to_seconds(late.usual)},
                           {"job_s", to_seconds(late.out_of)}});
  out.add(std::move(finding));
}

void doubt_patchy_members(const job::Job& job, Verdicts& out) {
  std::vector<job::MemberId> patchy;
  for (job::MemberId id = 0; id < job.members.size(); ++id) {
    if (job.members[id].in_view && job.members[id].is_patchy) patchy.push_back(id);
  }
  if (patchy.empty()) return;
  out.inconclusive(fmt::format(
      "the capture missed too much of the traffic of {} to tell lateness there; capture again, "
      "with a larger buffer and a snap length of 160",
      job::hosts_text(job, patchy, out)));
}

}  // namespace

extern const Rule job_straggler{
    .id = "job-straggler",
    .severity = Severity::warning,
    .meaning =
        "One rank of a collective job is late again and again, by its own doing or its link's.",
    .details =
        "A slow host has its input and its receiver's clear-to-send, and takes longer to send than "
        "its peers do. Ranks that wait for it are not blamed, nor is a compute gap that all have. "
        "It must be late at least three times, by more than the ranks' jitter. A slow link "
        "takes at least 1.5 times as long as other links for transfers of the same size. The rule "
        "is inconclusive where the waits lead out of the capture, or the lateness is within the "
        "clocks' error, and then names the host to capture next.",
    .advice =
        "For a slow host, check its GPU's clocks, its data loader and its CPU load. For a slow "
        "link, check the port's speed and its error and pause counters.",
    .thresholds =
        {{"min_cost_percent", 5,
          "The share of the job's time that it must have cost; twice that for a host that "
          "could be compared with few others, or only a few times."}},
    .explains = {"receiver-not-ready"},
    .reads = topic::streams,
    .doubt_leaves_unproven = true,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      const auto* found = facts.find<job::JobFacts>();
      if (found == nullptr) return;
      for (const job::Job& job : found->jobs) {
        for (const job::Straggler& late : job.stragglers) judge_straggler(job, late, out);
        if (job.stragglers.empty()) doubt_patchy_members(job, out);
      }
      if (found->trimmed && !found->jobs.empty()) {
        out.inconclusive(fmt::format(
            "the job has too many messages to keep, so stragglers were looked for only in its last "
            "{}; read the earlier part with --until",
            human_duration(found->jobs[0].end - found->jobs[0].start)));
      }
    }};

}  // namespace rdmascope::rules
