#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "model/report.h"
#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

/// A rule's findings in one capture, taken together.
struct RuleTrouble {
  std::vector<const Finding*> findings;
  Severity severity = Severity::off;
  Nanos time_lost = 0;
  std::set<StreamId> streams;
  std::set<Address> hosts;
};

/// By rule; each budget and required event stands alone.
std::map<std::string, RuleTrouble> troubles_of(const CaptureReport& capture, bool with_excused) {
  std::map<std::string, RuleTrouble> troubles;
  for (const Finding& finding : capture.findings) {
    if (only_restates(finding) || (!with_excused && capture.excuse(finding) != nullptr)) continue;
    RuleTrouble& trouble =
        troubles[finding.breach ? finding.rule + "/" + finding.variant : finding.rule];
    trouble.findings.push_back(&finding);
    trouble.severity = std::max(trouble.severity, finding.severity);
    add_time(trouble.time_lost, finding.time_lost);
    trouble.streams.insert(finding.streams.begin(), finding.streams.end());
    trouble.hosts.insert(finding.hosts.begin(), finding.hosts.end());
  }
  return troubles;
}

class Comparison {
 public:
  Comparison(const CaptureReport& before, const CaptureReport& now, const Verdicts& limits)
      : before_{before},
        now_{now},
        growth_{std::max(1.0, limits.threshold("growth_factor"))},
        least_time_lost_{limits.threshold("least_time_lost_ms") * millisecond} {
    for (const Stream& stream : before.streams) hosts_before_.insert({stream.src, stream.dst});
  }

  /// How `now` is worse, as the end of a sentence; empty if it is not.
  std::string worsening(const RuleTrouble& before, const RuleTrouble& now) const {
    if (now.severity > before.severity) {
      return fmt::format("its severity rose from {} to {}", severity_name(before.severity),
                         severity_name(now.severity));
    }
    for (const auto test : {&Comparison::spread, &Comparison::more_events, &Comparison::more_time,
                            &Comparison::more_streams, &Comparison::further_from_limit}) {
      if (std::string how = (this->*test)(before, now); !how.empty()) return how;
    }
    return "";
  }

 private:
  /// Both in itself and as a share, so that neither a longer run nor a shorter one looks worse.
  template <typename Part, typename Whole>
  bool grew(Part was, Whole of, Part is, Whole now_of, double noise) const {
    const double scale = of > 0 ? static_cast<double>(now_of) / static_cast<double>(of) : 1;
    const double expected = static_cast<double>(was) * std::max(scale, 1.0);
    return static_cast<double>(is) > std::max(expected * growth_, expected + noise);
  }

  /// A run on other machines has no host in common with the baseline, and has not spread.
  std::string spread(const RuleTrouble& before, const RuleTrouble& now) const {
    std::vector<std::string> names;
    for (const Finding* finding : now.findings) {
      if (finding->severity < Severity::warning) continue;
      for (const Address& host : finding->hosts) {
        std::string name = now_.names.label(host);
        if (hosts_before_.contains(host) && !before.hosts.contains(host) &&
            std::find(names.begin(), names.end(), name) == names.end()) {
          names.push_back(std::move(name));
        }
      }
    }
    return names.empty() ? "" : fmt::format("it now also affects {}", listed(names));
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
  std::set<Address> hosts_before_;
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
  finding.span = worst.span;
  finding.frames = worst.frames;
  finding.filter = worst.filter;
  finding.evidence = {{"rule", worst.rule}, {"change", how.empty() ? "new" : "worse"}};
  for (const Finding* cause : trouble.findings) finding.caused_by.push_back(cause->id);
  return finding;
}

std::size_t shared_path_ending(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::size_t count = 0;
  for (auto left = a.end(), right = b.end(); left != a.begin() && right != b.begin(); ++count) {
    if (*--left != *--right) break;
  }
  return count;
}

/// The readable capture of `baseline` whose path ends most like `path`, or its only one. Null when
/// there is none, or several fit equally well.
const CaptureReport* counterpart_in(const Report& baseline, const std::string& path) {
  const CaptureReport* best = nullptr;
  std::size_t best_length = 0;
  for (const CaptureReport& capture : baseline.captures) {
    const std::size_t length =
        capture.path == path ? SIZE_MAX : shared_path_ending(capture.path, path);
    if (length == best_length) best = nullptr;
    if (length > best_length) best = &capture;
    best_length = std::max(best_length, length);
  }
  if (baseline.captures.size() == 1) best = baseline.captures.data();
  return best != nullptr && best->error.empty() ? best : nullptr;
}

/// Excuses the findings that the baseline has too, and raises those that are new or worse.
void compare_with_baseline(CaptureReport& capture, const Report* baseline, const Policy&,
                           Verdicts& out) {
  if (baseline == nullptr) return;
  const CaptureReport* before = counterpart_in(*baseline, capture.path);
  if (before == nullptr) {
    return out.inconclusive(
        "The baseline has no one readable capture of this name, so every finding counts.");
  }
  capture.baseline_path = before->path;
  const auto known = troubles_of(*before, /*with_excused=*/true);
  const Comparison comparison{*before, capture, out};
  for (const auto& [key, trouble] : troubles_of(capture, /*with_excused=*/false)) {
    const auto earlier = known.find(key);
    const std::string how =
        earlier == known.end() ? "" : comparison.worsening(earlier->second, trouble);
    if (earlier != known.end() && how.empty()) {
      for (const Finding* finding : trouble.findings) {
        capture.excused[finding->id] = {Excuse::Kind::baseline,
                                        "no worse than in " + printable(before->path)};
      }
    } else if (trouble.severity >= Severity::warning && !speaks_for_itself(trouble)) {
      out.add(regression_of(key, trouble, how));
    }
  }
}

}  // namespace

extern const Rule regression{
    .id = "regression",
    .severity = Severity::error,
    .meaning = "A warning or an error is new since the report that --baseline names, or has grown.",
    .details =
        "Findings are compared by rule and hosts, never by QP number, PSN or frame. A finding is "
        "new if the baseline lacks its rule, or saw its hosts free of it. It is worse if its "
        "severity rose, or if its events, its time lost or the streams that it touches grew, both "
        "in number and as a share of the capture. Findings that are neither are still reported, "
        "and do not fail the run. Notes are never a regression.",
    .advice =
        "Fix the finding that this one names. If the change is expected, save this run's JSON "
        "report as the new baseline, or add a waiver to the policy.",
    .thresholds = {{"growth_factor", 1.5,
                    "A quantity that grows by more than this factor is worse."},
                   {"least_time_lost_ms", 1, "A smaller rise in time lost is noise."}},
    .gate = {.check = compare_with_baseline,
             .why_idle = [](const CaptureReport& capture) -> std::string_view {
               return capture.baseline_path ? "" : "No --baseline was given.";
             },
             .restates = true}};

}  // namespace rdmascope::rules
