#include "report/opening.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/text.h"
#include "report/story.h"
#include "rules/incidents/blame.h"
#include "rules/rule.h"

namespace rdmascope {
namespace {

Opening labelled_opening(std::string verdict_line, std::string what, std::string impact,
                         std::string blame, std::string step) {
  return {{{"Verdict", std::move(verdict_line)},
           {"What happened", std::move(what)},
           {"Impact", std::move(impact)},
           {"At fault", std::move(blame)},
           {"Do first", std::move(step)}}};
}

/// The first sentence, and as many more as fit in `room` bytes.
std::string first_sentences(std::string_view text, std::size_t room) {
  text = text.substr(0, text.find('\n'));
  if (text.size() <= room) return std::string{text};
  std::size_t end = text.rfind(". ", room);
  if (end == std::string_view::npos) end = text.find(". ");
  return std::string{end == std::string_view::npos ? text : text.substr(0, end + 1)};
}

std::string verdict_with_health(const CaptureReport& capture) {
  // The verdicts on the other two already use their words.
  const Health health = capture.health();
  if (health == Health::held_up || health == Health::unproven) return verdict(capture);
  return fmt::format("{} Health: {}.", verdict(capture), health_name(health));
}

/// By id, `lead` and the findings that follow from it.
std::vector<bool> chain_from(const CaptureReport& capture, const Finding& lead) {
  std::vector<bool> chain(capture.findings.size());
  chain[lead.id] = true;
  for (const Finding& finding : capture.findings) {
    if (std::ranges::any_of(finding.caused_by, [&](std::uint32_t id) { return chain[id]; }))
      chain[finding.id] = true;
  }
  return chain;
}

/// "packet-loss, which led to ack-timeout; also bad-crc"
std::string rules_involved(const CaptureReport& capture, const Finding& lead,
                           const std::vector<bool>& chain) {
  std::set<std::string> named{lead.rule};
  std::vector<std::string> symptoms;
  std::vector<std::string> others;
  for (const bool follows : {true, false}) {
    for (const Finding& finding : capture.findings) {
      if (chain[finding.id] == follows && capture.fails(finding, Severity::warning) &&
          !only_restates(finding) && named.insert(finding.rule).second)
        (follows ? symptoms : others).push_back(finding.rule);
    }
  }
  return lead.rule + (symptoms.empty() ? "" : ", which led to " + listed(symptoms, 3)) +
         (others.empty() ? "" : "; also " + listed(others, 3));
}

std::string when_in_utc(const Span& span) {
  // "2026-03-01T12:00:00.123456Z" is cut to its milliseconds.
  const std::string time = utc_time(span.first.time);
  const std::string start = fmt::format("{} {} UTC", time.substr(0, 10), time.substr(11, 12));
  return span.duration() < microsecond
             ? "at " + start
             : fmt::format("for {} from {}", human_duration(span.duration()), start);
}

std::string cost_of_chain(const CaptureReport& capture, const std::vector<bool>& chain) {
  // A symptom's time lost is mostly its cause's over again.
  const Finding* dearest = nullptr;
  std::set<StreamId> streams;
  for (const Finding& finding : capture.findings) {
    if (!chain[finding.id]) continue;
    if (dearest == nullptr || finding.time_lost > dearest->time_lost) dearest = &finding;
    // Other findings may share streams whose resends are none of their doing.
    if (finding.evidence.contains("retransmitted_packets"))
      streams.insert(finding.streams.begin(), finding.streams.end());
  }
  std::uint64_t resent = 0;
  for (const StreamId id : streams) {
    if (const Stream* stream = capture.streams.find(id)) resent += stream->retransmitted_packets;
  }
  std::vector<std::string> costs;
  if (dearest != nullptr && dearest->time_lost > 0) {
    // One wait may also outlast the finding's frames, by running until the capture ends.
    const Nanos end = capture.span.last.time;
    const bool is_open = dearest->time_lost >= end - dearest->span.last.time &&
                         dearest->time_lost <= end - dearest->span.first.time;
    const bool is_sum =
        dearest->folded_cases.size() > 1 ||
        (dearest->streams.size() > 1 && !is_open && dearest->time_lost > dearest->span.duration());
    costs.push_back(human_duration(dearest->time_lost) +
                    (is_sum ? " of waiting, summed over its streams," : " of waiting"));
  }
  if (resent != 0) costs.push_back(counted(resent, "resent packet"));
  std::string text = listed(costs);
  if (text.ends_with(',')) text.pop_back();
  return text.empty() ? "" : fmt::format(" It cost {}.", text);
}

std::string impact_of(const CaptureReport& capture, const Finding& lead,
                      const std::vector<bool>& chain) {
  std::string who = lead.subject.empty() ? "The capture as a whole" : lead.subject;
  for (auto gap = who.find("  "); gap != std::string::npos; gap = who.find("  ", gap + 2))
    who[gap] = ',';
  // The subject may be a device, and not the traffic that it hurts.
  const std::vector<Address>& hosts = lead.hosts;
  if (hosts.size() > 1 && !lead.streams.empty() && lead.folded_cases.empty() &&
      who.find("→") == who.npos && who.find(capture.names.label(hosts[0])) == who.npos)
    who = fmt::format("The traffic of {}, at {}", hosts_text(hosts, capture.names, 3), who);
  if (who.starts_with("the ")) who[0] = 'T';
  Span span = lead.span;
  for (const Finding& finding : capture.findings) {
    if (chain[finding.id]) span.include(finding.span);
  }
  return fmt::format("{}{}.{}", who, span.empty() ? "" : ", " + when_in_utc(span),
                     cost_of_chain(capture, chain));
}

/// A sentence on the faults that have other culprits, with a leading space; or empty.
std::string other_culprits(const CaptureReport& capture, const Finding& lead) {
  std::set<Address> named;
  if (lead.culprit) named.insert(lead.culprit->hosts.begin(), lead.culprit->hosts.end());
  std::vector<std::string> others;
  for (const Finding& finding : capture.findings) {
    if (!finding.culprit || !capture.fails(finding, Severity::warning)) continue;
    if (!finding.caused_by.empty() && blames_only_its_path(finding)) continue;
    std::vector<Address> hosts;
    for (const Address& host : finding.culprit->hosts) {
      if (named.insert(host).second) hosts.push_back(host);
    }
    if (hosts.empty()) continue;
    others.push_back(
        fmt::format("{}{}, for {}",
                    finding.culprit->where == Culprit::Where::host ? "" : "the link that serves ",
                    hosts_text(hosts, capture.names, 2), finding.rule));
  }
  if (others.size() > 2) {
    const std::string rest = fmt::format("and {} more", others.size() - 2);
    others.resize(2);
    others.push_back(rest);
  }
  return others.empty() ? "" : fmt::format(" Also at fault: {}.", fmt::join(others, "; "));
}

Opening opening_on_finding(const CaptureReport& capture, const Finding& lead) {
  constexpr std::size_t room_for_summary = 280;
  constexpr std::size_t room_for_advice = 260;
  const std::vector<bool> chain = chain_from(capture, lead);
  const Excuse* excuse = capture.excuse(lead);
  std::string what = first_sentences(lead.summary, room_for_summary);
  // After two sentences, the summary of many pairs turns to one, which would seem to be blamed.
  if (const std::size_t first = what.find(". ");
      lead.folded_cases.size() > 1 && first != what.npos) {
    const std::size_t next = what.find(". ", first + 2);
    if (next != what.npos) what.resize(next + 1);
  }
  return labelled_opening(verdict_with_health(capture),
                          fmt::format("{} [{}]", what, rules_involved(capture, lead, chain)),
                          impact_of(capture, lead, chain),
                          blame_of(lead, capture.names) + other_culprits(capture, lead),
                          excuse != nullptr ? "Nothing new. " + excuse_text(*excuse)
                                            : first_sentences(lead.advice, room_for_advice));
}

std::string extent_of(const CaptureReport& capture) {
  if (capture.span.empty()) return "The capture holds no frames.";
  return fmt::format("The report covers {}{}, {}.", counted(capture.streams.size(), "stream"),
                     capture.hosts.empty() ? "" : " of " + counted(capture.hosts.size(), "host"),
                     when_in_utc(capture.span));
}

Opening opening_on_counters(const CaptureReport& capture) {
  const bool clear = capture.health_reasons.empty();
  return labelled_opening(
      verdict_with_health(capture), clear ? capture.all_clear : capture.health_reasons[0].text,
      clear ? "None that counters show." : "Unknown.", "Nobody, as far as these counters show.",
      "If the job is slow or fails, capture its traffic, which shows what counters cannot.");
}

/// The first note that says why traffic may be slow, with or without a culprit; or null.
const Finding* note_on_holdups(const CaptureReport& capture, bool with_culprit) {
  const auto found = std::ranges::find_if(capture.findings, [&](const Finding& finding) {
    const Rule* rule = find_rule(finding.rule);
    return rule != nullptr && rule->explains_holdups && finding.culprit.has_value() == with_culprit;
  });
  return found == capture.findings.end() ? nullptr : &*found;
}

/// What to do about a capture with no fault: `usual`, unless a note suggests something better.
std::string step_if_slow(const CaptureReport& capture, std::string usual) {
  const Finding* note = note_on_holdups(capture, /*with_culprit=*/false);
  if (note == nullptr) return usual;
  return fmt::format("Nothing, unless the job is too slow. {} {} [{}]",
                     first_sentences(note->summary, 0), first_sentences(note->advice, 0),
                     note->rule);
}

std::string first_reason(const CaptureReport& capture, Health health, std::size_t room) {
  const auto reason = std::ranges::find(capture.health_reasons, health, &HealthReason::health);
  return reason == capture.health_reasons.end() ? "" : first_sentences(reason->text, room);
}

Opening opening_without_fault(const CaptureReport& capture) {
  if (capture.details.contains("counters_only")) return opening_on_counters(capture);
  constexpr std::size_t room = 320;
  const Standing standing = standing_of(capture);
  if (standing != Standing::unproven && standing != Standing::held_up) {
    return labelled_opening(
        verdict_with_health(capture),
        capture.all_clear.empty() ? "No rule found a fault."
                                  : first_sentences(capture.all_clear, room),
        "None. " + extent_of(capture), "Nobody, as far as this capture shows.",
        step_if_slow(capture,
                     "Nothing on this link. If a job is slow, look at its hosts, or capture on "
                     "another link."));
  }
  if (standing == Standing::unproven) {
    const std::string holdup = first_reason(capture, Health::held_up, 0);
    return labelled_opening(
        verdict_with_health(capture), first_reason(capture, Health::unproven, room),
        (holdup.empty() ? "Unknown. " : holdup + " ") + extent_of(capture),
        "This capture shows no fault, and cannot rule one out.",
        "Do not call the network healthy yet: read the NICs' error counters, or take a capture "
        "that shows what this one cannot.");
  }
  return labelled_opening(
      verdict_with_health(capture), first_reason(capture, Health::held_up, room),
      "Traffic had to wait. " + extent_of(capture),
      "This capture proves no fault, and does not show who fills the path. Captures on its other "
      "links, such as the uplinks and each host's own port, would.",
      step_if_slow(capture,
                   "If the job is too slow, find what else uses that path, and spread or limit "
                   "the load."));
}

}  // namespace

const Finding* leading_finding(const CaptureReport& capture) {
  const auto first_that = [&](auto test) {
    const auto found = std::ranges::find_if(capture.findings, test);
    return found == capture.findings.end() ? nullptr : &*found;
  };
  const Standing standing = standing_of(capture);
  if (standing == Standing::held_up || standing == Standing::unproven)
    return note_on_holdups(capture, /*with_culprit=*/true);
  if (standing == Standing::accepted)
    return first_that([](const Finding& finding) { return finding.severity >= Severity::warning; });
  // Causes come first, and findings that only point at others come last.
  return first_that(
      [&](const Finding& finding) { return capture.fails(finding, Severity::warning); });
}

Opening opening_of(const CaptureReport& capture) {
  const Finding* lead = leading_finding(capture);
  return lead != nullptr ? opening_on_finding(capture, *lead) : opening_without_fault(capture);
}

Opening opening_of(const Report& report) {
  const std::vector<const CaptureReport*> readable = worst_first(report);
  if (readable.empty()) {
    return labelled_opening(batch_verdict(report), "No capture could be read.", "Unknown.",
                            "Nothing was judged.", "Read the error that is given for each file.");
  }
  const CaptureReport& worst = *readable.front();
  Opening opening = opening_of(worst);
  if (report.captures.size() == 1) return opening;
  opening[0].text = fmt::format("{} These lines are about {}{}.", batch_verdict(report),
                                standing_of(worst) > Standing::healthy ? "the worst, " : "",
                                capture_label(worst));
  return opening;
}

}  // namespace rdmascope
