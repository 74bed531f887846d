#include "report/ci/baseline.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "report/ci/coverage.h"
#include "report/ci/late_verdicts.h"

namespace rdmascope {
namespace {

/// A rule's findings in one capture, taken together.
struct Trouble {
  std::vector<const Finding*> findings;
  Severity severity = Severity::off;
  Nanos time_lost = 0;
  std::set<StreamId> streams;
  std::set<Address> hosts;
};

/// The events that say how bad a rule's trouble is.
struct Gauge {
  std::string_view rule;
  std::string_view noun;
  std::uint64_t Totals::*count;
};

constexpr Gauge gauges[] = {
    {"packet-loss", "sequence NAKs", &Totals::sequence_naks},
    {"retransmission-storm", "resent packets", &Totals::retransmitted_packets},
    {"receiver-not-ready", "RNR NAKs", &Totals::rnr_naks},
    {"fatal-nak", "fatal NAKs", &Totals::fatal_naks},
    {"reordering", "late packets", &Totals::reordered_packets},
    {"bad-crc", "bad ICRCs", &Totals::icrc_bad},
    {"bad-crc", "bad VCRCs", &Totals::vcrc_bad},
    {"bad-crc", "bad MPA CRCs", &Totals::mpa_crc_bad},
    {"malformed-packet", "malformed packets", &Totals::malformed_packets},
    {"global-pause", "PAUSE frames", &Totals::pause_frames},
    {"pause-without-ecn", "PFC frames", &Totals::pfc_frames},
};

/// By rule; each budget and required event stands alone.
std::map<std::string, Trouble> troubles_of(const CaptureReport& capture, bool with_excused) {
  std::map<std::string, Trouble> troubles;
  for (const Finding& finding : capture.findings) {
    if (finding.rule == "regression" || (!with_excused && capture.excuse(finding) != nullptr))
      continue;
    Trouble& trouble =
        troubles[finding.rule == "expectation-unmet" ? finding.subject : finding.rule];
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
  Comparison(const CaptureReport& before, const CaptureReport& now, const LateVerdicts& limits)
      : before_{before},
        now_{now},
        growth_{std::max(1.0, limits.threshold("growth_factor"))},
        least_time_lost_{limits.threshold("least_time_lost_ms") * millisecond} {
    for (const Stream& stream : before.streams) hosts_before_.insert({stream.src, stream.dst});
  }

  /// How `now` is worse, as the end of a sentence; empty if it is not.
  std::string worsening(const Trouble& before, const Trouble& now) const {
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
  std::string spread(const Trouble& before, const Trouble& now) const {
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

  std::string more_events(const Trouble&, const Trouble& now) const {
    for (const Gauge& gauge : gauges) {
      if (gauge.rule != now.findings[0]->rule) continue;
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

  std::string more_time(const Trouble& before, const Trouble& now) const {
    // Time lost lengthens a capture, so the yardstick is the work done and not the duration.
    if (!grew(before.time_lost, useful_packets(before_), now.time_lost, useful_packets(now_),
              least_time_lost_)) {
      return "";
    }
    return fmt::format("the time lost went from {} to {}", human_duration(before.time_lost),
                       human_duration(now.time_lost));
  }

  std::string more_streams(const Trouble& before, const Trouble& now) const {
    const std::size_t was = before.streams.size();
    if (!grew(was, before_.streams.size(), now.streams.size(), now_.streams.size(),
              2 * std::sqrt(static_cast<double>(was)))) {
      return "";
    }
    return fmt::format("it touches {} of {}, up from {} of {}", grouped(now.streams.size()),
                       counted(now_.streams.size(), "stream"), grouped(was),
                       grouped(before_.streams.size()));
  }

  std::string further_from_limit(const Trouble& before, const Trouble& now) const {
    const Finding& finding = *now.findings[0];
    if (finding.rule != "expectation-unmet") return "";
    const auto value_of = [](const Finding& each) {
      const auto value = each.evidence.find("value");
      return value != each.evidence.end() && value->is_number() ? value->get<double>() : 0;
    };
    const double was = value_of(*before.findings[0]);
    const double is = value_of(finding);
    const bool further =
        finding.subject.starts_with("budget") ? is > was * growth_ : is * growth_ < was;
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
bool speaks_for_itself(const Trouble& trouble) {
  return trouble.severity == Severity::error && trouble.findings[0]->rule == "expectation-unmet";
}

Finding regression_of(const Trouble& trouble, const std::string& how) {
  const Finding& worst = **std::max_element(
      trouble.findings.begin(), trouble.findings.end(),
      [](const Finding* a, const Finding* b) { return a->severity < b->severity; });
  Finding finding;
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

}  // namespace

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

void forget_comparison(CaptureReport& capture) {
  capture.details.erase(baseline_path_key);
  auto& findings = capture.findings;
  const auto last_is_cited = [&] {
    return std::any_of(findings.begin(), findings.end(), [&](const Finding& other) {
      return std::count(other.caused_by.begin(), other.caused_by.end(), findings.back().id) > 0;
    });
  };
  while (!findings.empty() && findings.back().rule == "regression" && !last_is_cited())
    findings.pop_back();
  std::erase_if(capture.excused, [&](const auto& entry) {
    return entry.second.kind == Excuse::Kind::baseline || entry.first >= findings.size();
  });
  std::erase_if(capture.inconclusive,
                [](const Inconclusive& check) { return check.rule == "regression"; });
}

void compare_with_baseline(const Report& baseline, const Policy& policy, CaptureReport& capture) {
  LateVerdicts out{"regression", policy, capture};
  const CaptureReport* before = counterpart_in(baseline, capture.path);
  if (before == nullptr) {
    return out.inconclusive(
        "The baseline has no one readable capture of this name, so every finding counts.");
  }
  capture.details[baseline_path_key] = before->path;
  const auto known = troubles_of(*before, /*with_excused=*/true);
  const Comparison comparison{*before, capture, out};
  std::vector<Finding> regressions;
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
      regressions.push_back(regression_of(trouble, how));
    }
  }
  for (Finding& finding : regressions) out.add(std::move(finding));
}

}  // namespace rdmascope
