#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "model/report.h"
#include "rules/ci/counterparts.h"
#include "rules/ci/incidents.h"
#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

/// A rule's findings in one capture, taken together.
struct RuleTrouble {
  std::vector<const Finding*> findings;
  Severity severity = Severity::off;
  Nanos time_lost = 0;
  std::set<StreamId> streams;

  void add(const Finding& finding) {
    findings.push_back(&finding);
    severity = std::max(severity, finding.severity);
    add_time(time_lost, finding.time_lost);
    streams.insert(finding.streams.begin(), finding.streams.end());
  }
};

/// By rule; each budget and required event stands alone.
std::map<std::string, RuleTrouble> troubles_of(const CaptureReport& capture, bool with_excused) {
  std::map<std::string, RuleTrouble> troubles;
  for (const Finding& finding : capture.findings) {
    if (only_restates(finding) || (!with_excused && capture.excuse(finding) != nullptr)) continue;
    troubles[finding.breach ? finding.rule + "/" + finding.variant : finding.rule].add(finding);
  }
  return troubles;
}

class Comparison {
 public:
  Comparison(const CaptureReport& before, const CaptureReport& now, const Verdicts& limits)
      : before_{before},
        now_{now},
        growth_{std::max(1.0, limits.threshold("growth_factor"))},
        least_time_lost_{limits.threshold("least_time_lost_ms") * millisecond},
        any_hosts_{limits.threshold("any_hosts") != 0} {}

  struct Outcome {
    /// The findings that the baseline does not excuse.
    RuleTrouble worse;
    /// As the end of a sentence.
    std::string how;
  };

  Outcome compare(const RuleTrouble& before, const RuleTrouble& now) const {
    const KnownIncidents known{before_, before.findings, any_hosts_};
    Outcome outcome;
    Severity described = Severity::off;
    for (const Finding* finding : now.findings) {
      std::string how = how_it_differs(known, before, *finding);
      if (how.empty()) continue;
      outcome.worse.add(*finding);
      if (finding->severity > described) outcome.how = std::move(how);
      described = outcome.worse.severity;
    }
    if (described >= Severity::warning) return outcome;
    std::string how = worsening(before, now);
    return how.empty() ? outcome : Outcome{now, std::move(how)};
  }

 private:
  std::string how_it_differs(const KnownIncidents& known, const RuleTrouble& before,
                             const Finding& finding) const {
    if (finding.severity > before.severity) {
      return fmt::format("its severity rose from {} to {}", severity_name(before.severity),
                         severity_name(finding.severity));
    }
    const KnownIncidents::Novelty novelty = known.what_is_new(finding);
    if (novelty.cause) {
      return fmt::format("it has a cause or a place that the baseline lacks ({})",
                         finding.variant.empty() ? finding.subject : finding.variant);
    }
    if (novelty) {
      std::vector<std::string> names;
      names.reserve(novelty.hosts.size());
      for (const Address& host : novelty.hosts) names.push_back(now_.names.label(host));
      return fmt::format("it now also affects {}", listed(names));
    }
    // The rule's sum could hide this. One incident varies more than a sum, so its margin is wider.
    constexpr Nanos margin = 3;
    const Nanos was = known.time_lost_by(finding.hosts);
    if (was == 0 || finding.folded ||
        !grew(was, useful_packets(before_), finding.time_lost / margin, useful_packets(now_),
              least_time_lost_))
      return "";
    return fmt::format("the time lost went from {} to {}", human_duration(was),
                       human_duration(finding.time_lost));
  }

  /// How `now` is worse, as the end of a sentence; empty if it is not.
  std::string worsening(const RuleTrouble& before, const RuleTrouble& now) const {
    for (const auto test : {&Comparison::more_events, &Comparison::more_time,
                            &Comparison::more_streams, &Comparison::further_from_limit}) {
      if (std::string how = (this->*test)(before, now); !how.empty()) return how;
    }
    return "";
  }

  /// Both in itself and as a share, so that neither a longer run nor a shorter one looks worse.
  template <typename Part, typename Whole>
  bool grew(Part was, Whole of, Part is, Whole now_of, double noise) const {
    const double scale = of > 0 ? static_cast<double>(now_of) / static_cast<double>(of) : 1;
    const double expected = static_cast<double>(was) * std::max(scale, 1.0);
    return static_cast<double>(is) > std::max(expected * growth_, expected + noise);
  }

  std::string more_events(const RuleTrouble&, const RuleTrouble& now) const {
    const Rule* rule = find_rule(now.findings[0]->rule);
    if (rule == nullptr) return "";
    for (const Gauge& gauge : rule->grows_with) {
      const std::uint64_t was = before_.totals.*gauge.count;
      const std::uint64_t is = now_.totals.*gauge.count;
      const std::uint64_t of = before_.totals.rdma_packets + before_.totals.iwarp_fpdus;
      const std::uint64_t now_of = now_.totals.rdma_packets + now_.totals.iwarp_fpdus;
      // Three standard deviations of a count of chance events.
      if (grew(was, of, is, now_of, 3 * std::sqrt(static_cast<double>(was) + 1))) {
        return fmt::format("{} went from {} in {} to {} in {}", gauge.noun, grouped(was),
                           counted(of, "packet"), grouped(is), grouped(now_of));
      }
    }
    return "";
  }

  std::string more_time(const RuleTrouble& before, const RuleTrouble& now) const {
    // Time lost lengthens a capture, so the yardstick is the work done and not the duration.
    if (!grew(before.time_lost, useful_packets(before_), now.time_lost, useful_packets(now_),
              least_time_lost_)) {
      return "";
    }
    return fmt::format("the time lost went from {} to {}", human_duration(before.time_lost),
                       human_duration(now.time_lost));
  }

  std::string more_streams(const RuleTrouble& before, const RuleTrouble& now) const {
    const std::size_t was = before.streams.size();
    if (!grew(was, before_.streams.size(), now.streams.size(), now_.streams.size(),
              2 * std::sqrt(static_cast<double>(was)))) {
      return "";
    }
    return fmt::format("it touches {} of {}, up from {} of {}", grouped(now.streams.size()),
                       counted(now_.streams.size(), "stream"), grouped(was),
                       grouped(before_.streams.size()));
  }

  std::string further_from_limit(const RuleTrouble& before, const RuleTrouble& now) const {
    const std::optional<Breach>& earlier = before.findings[0]->breach;
    const std::optional<Breach>& breach = now.findings[0]->breach;
    if (!earlier || !breach) return "";
    const double was = earlier->value;
    const double is = breach->value;
    const bool further = is > breach->limit ? is > was * growth_ : is * growth_ < was;
    return further ? fmt::format("its measure went from {:.6g} to {:.6g}", was, is) : "";
  }

  static std::uint64_t useful_packets(const CaptureReport& capture) {
    const Totals& totals = capture.totals;
    const std::uint64_t all = totals.rdma_packets + totals.iwarp_fpdus;
    return all - std::min(all, totals.retransmitted_packets + totals.duplicated_packets);
  }

  const CaptureReport& before_;
  const CaptureReport& now_;
  double growth_;
  double least_time_lost_;
  bool any_hosts_;
};

/// A broken budget fails the run already, and says by how much.
bool speaks_for_itself(const RuleTrouble& trouble) {
  return trouble.severity == Severity::error && trouble.findings[0]->breach;
}

Finding regression_of(const std::string& name, const RuleTrouble& trouble, const std::string& how) {
  const Finding& worst = **std::max_element(
      trouble.findings.begin(), trouble.findings.end(),
      [](const Finding* a, const Finding* b) { return a->severity < b->severity; });
  Finding finding;
  finding.identify_by(name);
  finding.subject = worst.rule;
  finding.summary = how.empty()
                        ? fmt::format("{} is new: the baseline does not have it.", worst.rule)
                        : fmt::format("{} is worse than in the baseline: {}.", worst.rule, how);
  finding.streams = worst.streams;
  finding.hosts = worst.hosts;
  finding.culprit = worst.culprit;
  finding.blame = worst.blame;
  finding.span = worst.span;
  finding.frames = worst.frames;
  finding.filter = worst.filter;
  finding.evidence = {{"rule", worst.rule}, {"change", how.empty() ? "new" : "worse"}};
  for (const Finding* cause : trouble.findings) finding.caused_by.push_back(cause->id);
  return finding;
}

/// Whether two reports are of one recording, going by what every release counts alike.
bool same_recording(const CaptureReport& a, const CaptureReport& b) {
  constexpr std::uint64_t Totals::*plain_counts[] = {
      &Totals::frames,     &Totals::rdma_packets, &Totals::sequence_naks, &Totals::rnr_naks,
      &Totals::fatal_naks, &Totals::ce_packets,   &Totals::cnps,          &Totals::pfc_frames};
  return std::abs(a.span.first.time - b.span.first.time) <= microsecond &&
         std::abs(a.span.last.time - b.span.last.time) <= microsecond &&
         std::all_of(std::begin(plain_counts), std::end(plain_counts),
                     [&](auto count) { return a.totals.*count == b.totals.*count; });
}

/// Why a finding that the baseline lacks is no change in the traffic; empty if it may be one.
std::string why_baseline_is_outdated(const CaptureReport& before, const CaptureReport& now,
                                     const Finding& finding, const Policy& policy) {
  if (before.rules_known && !before.rules_known->contains(finding.rule))
    return "the release that wrote it did not have this rule; renew the baseline";
  const auto settings = policy.rules.find(finding.rule);
  const bool set_by_policy = finding.breach || settings != policy.rules.end();
  if (before.first_release && !set_by_policy && same_recording(before, now))
    return "an older release judged this same capture differently; renew the baseline";
  return "";
}

/// Excuses the findings that the baseline has too, and raises those that are new or worse.
void compare_with_baseline(CaptureReport& capture, const Counterpart* baseline,
                           const Policy& policy, Verdicts& out) {
  if (baseline == nullptr) return;
  const CaptureReport* before = baseline->capture;
  if (before == nullptr) {
    return out.inconclusive(
        "The baseline has no one readable capture of this name, so every finding counts.");
  }
  capture.baseline_path = before->path;
  const auto known = troubles_of(*before, /*with_excused=*/true);
  const Comparison comparison{*before, capture, out};
  for (const auto& [key, trouble] : troubles_of(capture, /*with_excused=*/false)) {
    const auto earlier = known.find(key);
    const auto [worse, how] = earlier == known.end() ? Comparison::Outcome{trouble, ""}
                                                     : comparison.compare(earlier->second, trouble);
    const std::string outdated =
        why_baseline_is_outdated(*before, capture, *trouble.findings[0], policy);
    for (const Finding* finding : trouble.findings) {
      if (!baseline->excuses) break;
      if (std::count(worse.findings.begin(), worse.findings.end(), finding) == 0) {
        capture.excused[finding->id] = {Excuse::Kind::baseline,
                                        "no worse than in " + printable(before->path)};
      } else if (!outdated.empty()) {
        capture.excused[finding->id] = {Excuse::Kind::baseline, outdated};
        capture.baseline_outdated = true;
      }
    }
    if (outdated.empty() && worse.severity >= Severity::warning && !speaks_for_itself(worse))
      out.add(regression_of(key, worse, how));
  }
}

}  // namespace

extern const Rule regression{
    .id = "regression",
    .severity = Severity::error,
    .meaning = "A warning or an error is new since the report that --baseline names, or has grown.",
    .details =
        "A baseline excuses the incidents that it holds: the same rule and cause, on hosts that "
        "had it. QP numbers, PSNs and frames are never compared. A finding is worse if its "
        "severity rose, or if its events, its time lost or the streams that it touches grew, both "
        "in number and as a share of the capture. Excused findings are still reported, and do not "
        "fail the run; so are those of a rule that the baseline's release did not have. Notes are "
        "never a regression.",
    .advice =
        "Fix the finding that this one names. If the change is expected, save this run's JSON "
        "report as the new baseline, or add a waiver to the policy.",
    .thresholds = {{"growth_factor", 1.5,
                    "A quantity that grows by more than this factor is worse."},
                   {"least_time_lost_ms", 1, "A smaller rise in time lost is noise."},
                   {"any_hosts", 0,
                    "With 1, a known incident is excused on other hosts too, for jobs that get "
                    "different nodes each run."}},
    .gate = {.check = compare_with_baseline,
             .why_idle = [](const CaptureReport& capture) -> std::string_view {
               return capture.baseline_path ? "" : "No --baseline was given.";
             },
             .restates = true}};

}  // namespace rdmascope::rules
