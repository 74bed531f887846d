#include "rules/losses.h"

namespace rdmascope::rules {
namespace {

void describe_psn_reuse(const HostPair& hosts, const Offences& reuse, const Verdicts& out,
                        Finding& finding) {
  finding.variant = "psn-reused";
  finding.summary = fmt::format(
      "{} sent a new {} with PSN {} {}, which its {} had already used (frame {}); the next free "
      "PSN was {}. A responder takes such a request for a duplicate and never carries it out. It "
      "is not a resend, and nothing was lost.",
      out.host(hosts.first), verb_name(reuse.verb), reuse.psn, out.when(reuse.events.span.first),
      verb_name(reuse.earlier_verb), reuse.earlier.frame, reuse.next_psn);
  finding.advice = fmt::format(
      "The fault is in the RDMA stack of {}, not in the network: give its vendor these frames.{}",
      out.host(hosts.first),
      reuse.earlier_verb == Verb::read
          ? " A READ takes one PSN for each response packet, so check that the stack rounds up, "
            "and that both QPs have the same path MTU."
          : "");
}

void describe_stray_response(const HostPair& hosts, const Offences& stray, const Verdicts& out,
                             Finding& finding) {
  finding.variant = "response-outside-window";
  finding.summary = fmt::format(
      "{} answered with PSN {} {}, far from any that {} had sent on that connection; its next was "
      "{}. A requester discards such a response.",
      out.host(hosts.second), stray.psn, out.when(stray.events.span.first), out.host(hosts.first),
      stray.next_psn);
  finding.advice = fmt::format(
      "Check that the QP on {} was given the start PSN and the peer QP of this handshake. If it "
      "was, give its vendor these frames.",
      out.host(hosts.second));
}

void describe_short_wait(const HostPair& hosts, const Offences& early, const Verdicts& out,
                         Finding& finding) {
  const Nanos waited = early.events.span.first.time - early.earlier.time;
  finding.variant = "rnr-wait-cut-short";
  finding.summary = fmt::format(
      "{} resent after {} where an RNR NAK had asked it to wait {}, and cut the wait short {} {}. "
      "That uses up its RNR retries before the receiver can post a buffer.",
      out.host(hosts.first), human_duration(waited), human_duration(early.wait_asked),
      counted(early.events.count, "time"), out.when(early.events.span));
  finding.advice = fmt::format(
      "Update the RDMA driver or firmware of {}: its ACK timer must not run during an RNR wait. "
      "Until then, set rnr_retry to 7, which retries for ever, or post receives sooner.",
      out.host(hosts.first));
  finding.evidence["rnr_wait_s"] = to_seconds(early.wait_asked);
  finding.evidence["waited_s"] = to_seconds(waited);
}

void check_offences(const Facts& facts, const Policy&, Verdicts& out) {
  const auto rnr_waits = losses_by_hosts(facts, {LossCause::receiver_not_ready});
  // A sequence NAK lifts an RNR wait, so one that the capture missed makes a resend look early.
  const auto is_habit = [&](const HostPair& hosts, const Offences& early) {
    const auto waits = rnr_waits.find(hosts);
    return early.events.count >= 2 && waits != rnr_waits.end() &&
           2 * early.events.count >= waits->second.total.events.count;
  };
  for (const auto& [hosts, pair] : facts.transport.host_pairs) {
    for (const auto& [kind, offences] : pair.offences) {
      if (kind == Offence::rnr_wait_cut_short && !is_habit(hosts, offences)) continue;
      Finding finding = out.about(hosts.first, hosts.second, {offences.stream});
      if (offences.earlier.frame != 0) finding.cite(offences.earlier);
      finding.cite(offences.events);
      finding.evidence = {{"psn", offences.psn}, {"count", offences.events.count}};
      const auto describe = kind == Offence::psn_reused           ? describe_psn_reuse
                            : kind == Offence::rnr_wait_cut_short ? describe_short_wait
                                                                  : describe_stray_response;
      describe(hosts, offences, out, finding);
      finding.blame_host(kind == Offence::response_outside_window ? hosts.second : hosts.first);
      finding.evidence["violation"] = finding.variant;
      finding.filter = fmt::format("frame.number in {{{}}}", fmt::join(finding.frames, ", "));
      out.add(std::move(finding));
    }
  }
}

}  // namespace

extern const Rule protocol_violation{
    .id = "protocol-violation",
    .severity = Severity::error,
    .meaning = "A sender breaks the rules of the reliable transport.",
    .details =
        "Three breaches are recognised: a request of one kind on a PSN that another kind had used; "
        "a response far from every PSN of a connection whose handshake is in the capture; and "
        "resends, again and again, before half the time that an RNR NAK asked for. An ACK a little "
        "ahead of the requests is taken for packets that the capture missed.",
    .advice =
        "The fault is in the sender's RDMA stack, not in the network: update its driver and "
        "firmware, and give its vendor the frames.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"count"}},
    .explains = {"no-response", "unanswered-requests", "ack-timeout"},
    .reads = topic::streams,
    .check = check_offences};

}  // namespace rdmascope::rules
