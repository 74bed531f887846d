#include "report/story.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/text.h"
#include "rules/rule.h"

namespace rdmascope {
namespace {

struct StandingWords {
  std::string_view of_one;
  /// After a count of captures.
  std::string_view of_many;
  /// How its verdict begins.
  std::string_view verdict;
};

/// By Standing.
constexpr StandingWords standing_words[] = {
    {"ok", "with no fault", "No fault found"},
    {"accepted", "with only accepted faults", "No new fault found"},
    {"held up", "held up", "Traffic was held up"},
    {"unproven", "unproven", "Health is unproven"},
    {"warning", "with warnings", ""},
    {"error", "with errors", ""}};

bool has_reason(const CaptureReport& capture, Health health) {
  return std::any_of(capture.health_reasons.begin(), capture.health_reasons.end(),
                     [&](const HealthReason& reason) { return reason.health == health; });
}

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

/// "packet_seq_err", or with counter files "rcvd_seq_err [rose by 3]".
std::string counter_with_reading(const Counter& counter) {
  if (!counter.check) return counter.name;
  const CounterCheck& check = *counter.check;
  if (check.read_as.empty()) return counter.name + " [not in the files]";
  if (!check.observed) return check.read_as + " [reset or saturated]";
  if (*check.observed == 0) return check.read_as + " [did not rise]";
  return fmt::format("{} [rose by {}{}]", check.read_as, check.at_least ? "at least " : "",
                     grouped(*check.observed));
}

/// The rules of the findings that `root_rule`'s roots explain, a list for each step of the chain.
std::vector<std::vector<std::string>> symptoms_by_step(const std::vector<Finding>& findings,
                                                       const std::string& root_rule) {
  std::vector<bool> reached(findings.size());
  for (const Finding& finding : findings) {
    reached[finding.id] = finding.rule == root_rule && finding.caused_by.empty();
  }
  std::vector<std::vector<std::string>> steps;
  std::vector<std::string> named{root_rule};
  for (bool grew = true; grew;) {
    grew = false;
    const std::vector<bool> before = reached;
    std::vector<std::string> step;
    for (const Finding& finding : findings) {
      const bool follows = std::any_of(finding.caused_by.begin(), finding.caused_by.end(),
                                       [&](std::uint32_t id) { return before[id]; });
      if (before[finding.id] || !follows || only_restates(finding)) continue;
      reached[finding.id] = grew = true;
      if (std::find(named.begin(), named.end(), finding.rule) != named.end()) continue;
      named.push_back(finding.rule);
      step.push_back(finding.rule);
    }
    if (!step.empty()) steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace

std::string capture_label(const CaptureReport& capture) {
  return printable(capture.source.empty() ? capture.path : capture.source + ": " + capture.path);
}

Standing standing_of(const CaptureReport& capture) {
  const Severity worst = worst_severity(capture);
  if (worst >= Severity::warning)
    return worst == Severity::error ? Standing::error : Standing::warning;
  if (has_reason(capture, Health::unproven)) return Standing::unproven;
  if (capture.health() == Health::faulty) return Standing::accepted;
  return has_reason(capture, Health::held_up) ? Standing::held_up : Standing::healthy;
}

std::string_view standing_word(Standing standing) {
  return standing_words[static_cast<int>(standing)].of_one;
}

std::vector<const CaptureReport*> worst_first(const Report& report) {
  std::map<std::pair<Standing, Severity>, std::vector<const CaptureReport*>, std::greater<>> ranks;
  for (const CaptureReport& capture : report.captures) {
    if (capture.error.empty())
      ranks[{standing_of(capture), worst_severity(capture)}].push_back(&capture);
  }
  std::vector<const CaptureReport*> captures;
  for (const auto& rank : ranks)
    captures.insert(captures.end(), rank.second.begin(), rank.second.end());
  return captures;
}

std::string batch_verdict(const Report& report) {
  std::map<Standing, std::size_t, std::greater<>> counts;
  std::size_t unreadable = 0;
  for (const CaptureReport& capture : report.captures)
    ++(capture.error.empty() ? counts[standing_of(capture)] : unreadable);
  std::vector<std::string> parts;
  parts.reserve(counts.size() + 1);
  for (const auto& [standing, count] : counts) {
    parts.push_back(
        fmt::format("{} {}", grouped(count), standing_words[static_cast<int>(standing)].of_many));
  }
  if (unreadable != 0) parts.push_back(grouped(unreadable) + " unreadable");
  return fmt::format("{}{}{}.", counted(report.captures.size(), "capture"),
                     parts.empty() ? "" : ": ", listed(parts, parts.size()));
}

Severity worst_severity(const CaptureReport& capture) {
  Severity worst = Severity::off;
  for (const Finding& finding : capture.findings) {
    if (capture.excuse(finding) == nullptr) worst = std::max(worst, finding.severity);
  }
  return worst;
}

std::string verdict(const CaptureReport& capture) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    const auto count = std::count_if(
        capture.findings.begin(), capture.findings.end(),
        [&](const Finding& f) { return f.severity == severity && capture.excuse(f) == nullptr; });
    if (count > 0) counts.push_back(counted(count, severity_name(severity)));
  }
  std::string text{standing_words[static_cast<int>(standing_of(capture))].verdict};
  if (!counts.empty()) text += (text.empty() ? "" : "; ") + listed(counts);
  if (!capture.excused.empty()) text += "; " + counted(capture.excused.size(), "accepted finding");
  return text + ".";
}

std::vector<std::string> verdict_grounds(const CaptureReport& capture) {
  std::vector<std::string> lines = cause_chains(capture);
  if (standing_of(capture) >= Standing::warning) return lines;
  for (const HealthReason& reason : capture.health_reasons) lines.push_back(reason.text);
  if (!capture.all_clear.empty()) lines.push_back(capture.all_clear);
  return lines;
}

std::vector<std::string> cause_chains(const CaptureReport& capture) {
  std::vector<std::string> roots;
  for (const Finding& finding : capture.findings) {
    if (finding.caused_by.empty()) add_once(roots, finding.rule);
  }
  std::vector<std::string> chains;
  for (const std::string& root : roots) {
    std::vector<std::string> steps;
    for (const auto& step : symptoms_by_step(capture.findings, root)) steps.push_back(listed(step));
    if (steps.empty()) continue;
    chains.push_back(
        fmt::format("Root cause: {}, which led to {}.", root, fmt::join(steps, ", and so to ")));
  }
  return chains;
}

std::string likely_causes(const CaptureReport& capture, const Finding& finding) {
  std::vector<std::string> causes;
  causes.reserve(finding.caused_by.size());
  for (const std::uint32_t id : finding.caused_by) {
    causes.push_back(fmt::format("{} (finding {})", capture.findings[id].rule, id));
  }
  return listed(causes, 3);
}

std::string counters_to_read(const Finding& finding) {
  std::vector<std::string> hosts;
  for (const Counter& counter : finding.counters) add_once(hosts, counter.host);
  std::vector<std::string> places;
  for (const std::string& host : hosts) {
    std::vector<std::string> names;
    for (const Counter& counter : finding.counters) {
      if (counter.host != host) continue;
      if (counter.alternative && !names.empty()) {
        if (counter.check && counter.check->read_as.empty()) continue;
        names.back() += " (or " + counter_with_reading(counter) + ")";
      } else {
        add_once(names, counter_with_reading(counter));
      }
    }
    places.push_back(listed(names, names.size()) + (host.empty() ? "" : " on " + host));
  }
  return fmt::format("{}", fmt::join(places, "; "));
}

std::string excuse_text(const Excuse& excuse) {
  return (excuse.kind == Excuse::Kind::waiver ? "Waived: " : "Accepted by the baseline: ") +
         excuse.reason;
}

std::vector<std::pair<std::string, std::string>> finding_notes(const CaptureReport& capture,
                                                               const Finding& finding) {
  const Excuse* excuse = capture.excuse(finding);
  std::vector<std::pair<std::string, std::string>> notes{
      {"Status", excuse != nullptr ? excuse_text(*excuse) : ""},
      {"Likely cause", likely_causes(capture, finding)},
      {"At fault", finding.blame},
      {"Time lost", finding.time_lost > 0 ? human_duration(finding.time_lost) : ""},
      {"Confidence", finding.confidence == Confidence::medium ? "medium" : ""},
      {"Fix", finding.advice},
      {"Confirm with", counters_to_read(finding)},
      {"Frames", fmt::format("{}", fmt::join(finding.frames, ", "))}};
  std::erase_if(notes, [](const auto& note) { return note.second.empty(); });
  return notes;
}

std::string marked_up(std::string_view advice, std::string (*plain)(std::string_view),
                      std::string (*code)(std::string_view)) {
  std::string text;
  for (;;) {
    const std::size_t open = advice.find('`');
    const std::size_t close = open == std::string::npos ? open : advice.find('`', open + 2);
    if (close == std::string::npos) return text + plain(advice);
    text += plain(advice.substr(0, open)) + code(advice.substr(open + 1, close - open - 1));
    advice.remove_prefix(close + 1);
  }
}

std::vector<bool> findings_to_show(const CaptureReport& capture, std::size_t room) {
  const std::size_t most_shown_of_a_rule = std::max<std::size_t>(2, room / 3);
  std::map<std::string, std::size_t> seen;
  std::vector<std::tuple<bool, std::size_t, bool, std::uint32_t>> claims;
  for (const Finding& finding : capture.findings) {
    const bool minor = finding.severity == Severity::note || capture.excuse(finding) != nullptr;
    const std::size_t place = seen[finding.rule]++;
    if (place < most_shown_of_a_rule)
      claims.emplace_back(minor, place,
                          finding.severity != Severity::error && !finding.caused_by.empty(),
                          finding.id);
  }
  std::sort(claims.begin(), claims.end());
  claims.resize(std::min(claims.size(), room));
  std::vector<bool> shown(capture.findings.size());
  for (const auto& claim : claims) shown[std::get<3>(claim)] = true;
  return shown;
}

std::string findings_left_out(const CaptureReport& capture, const std::vector<bool>& shown) {
  std::map<std::string, std::size_t> left_out;
  for (const Finding& finding : capture.findings) {
    if (!shown[finding.id]) ++left_out[finding.rule];
  }
  std::vector<std::string> counts;
  counts.reserve(left_out.size());
  for (const auto& [rule, count] : left_out) counts.push_back(fmt::format("{} {}", count, rule));
  return fmt::format("{}", fmt::join(counts, ", "));
}

}  // namespace rdmascope
