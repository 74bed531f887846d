#include "run/watch/incidents.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "report/json/json_report.h"
#include "run/watch/regrouping.h"

namespace rdmascope::watch {
namespace {

constexpr std::size_t most_cleared_incidents = 1024;
/// An incident that returns within this many holds of being cleared is held twice as long...
constexpr Nanos relapse_holds = 4;
/// ...up to this many windows.
constexpr Nanos longest_hold_windows = 32;

/// Calls `visit` for each incident of a rule, whose keys all begin with its id.
template <typename Map, typename Visit>
void for_each_of_rule(Map& incidents, const std::string& rule, Visit visit) {
  for (auto each = incidents.lower_bound(rule);
       each != incidents.end() && each->first.starts_with(rule); ++each) {
    if (each->second.finding.rule == rule) visit(each->second);
  }
}

/// A window may still hold it, and a stall is told once more when its stream is closed.
bool repeats_what_was_cleared(const Finding& finding, const Incident& incident) {
  return !incident.settling && !finding.span.empty() &&
         finding.span.last.frame <= incident.evidence.frame &&
         finding.variant == incident.finding.variant && share_a_host(finding, incident.finding);
}

bool has_changed_shape(const Incident& incident) {
  return incident.finding.culprit != incident.told_culprit ||
         incident.finding.key != incident.told_report_key;
}

}  // namespace

void Incidents::observe(const CaptureReport& report, const Checkpoint& at) {
  // A gap between packets settles little, since nothing in it could have told against a finding.
  const Nanos step = std::min(at.elapsed - at_.elapsed, settling_time / 2);
  at_ = at;
  newly_raised_.clear();
  forget_old();
  for (auto& [key, incident] : incidents_)
    incident.was_present = std::exchange(incident.present, false);
  const std::vector<Match> matches = match(report);
  for (const Match& each : matches) take(report, each, step);
  // In the report's order, so that a cause is raised before its symptoms.
  for (const Match& each : matches) {
    Incident& incident = *each.incident;
    if (incident.settling >= settling_time) {
      raise(incident);
    } else if (incident.open && incident.finding.key != incident.told_report_key) {
      mark_replaced_by(incident);
    }
  }
  for (auto& [key, incident] : incidents_) review(incident);
}

std::vector<Incidents::Match> Incidents::match(const CaptureReport& report) {
  std::vector<Match> matches;
  for (const Finding& finding : report.findings) {
    if (report.fails(finding, Severity::warning)) matches.push_back({&finding});
  }
  // The surest ties come first, for all findings, since an incident stands for only one.
  for (Match& each : matches) {
    seek(each, [&](const Incident& incident) {
      return (incident.open || incident.settling) && incident.key == each.finding->key;
    });
  }
  for (Match& each : matches) {
    seek(each, [&](const Incident& incident) {
      return incident.open ? incident.finding.key == each.finding->key
                           : repeats_what_was_cleared(*each.finding, incident);
    });
  }
  for (Match& each : matches) {
    seek(each, [&](const Incident& incident) {
      return incident.open && follows(*each.finding, incident);
    });
  }
  for (Match& each : matches) {
    if (each.incident == nullptr) each.incident = &begin_incident(*each.finding);
  }
  return matches;
}

template <typename Fits>
void Incidents::seek(Match& match, Fits fits) {
  if (match.incident != nullptr) return;
  const bool window_is_young = at_.elapsed - at_.window_began < window_length_;
  for_each_of_rule(incidents_, match.finding->rule, [&](Incident& incident) {
    if (match.incident != nullptr || incident.present || !fits(incident)) return;
    match.incident = &incident;
    match.is_fragment = incident.open && window_is_young && incident.window != at_.window &&
                        says_less(*match.finding, incident.finding);
    incident.present = !match.is_fragment && (incident.open || incident.settling);
  });
}

/// Whether a finding with another key is what the incident has become.
bool Incidents::follows(const Finding& finding, const Incident& incident) const {
  const bool has_just_gone = incident.was_present && incident.window == at_.window;
  return (has_just_gone && share_a_host(finding, incident.finding)) ||
         are_grouped_together(finding, incident.finding);
}

Incident& Incidents::begin_incident(const Finding& finding) {
  const auto [entry, is_new] = incidents_.try_emplace(finding.key);
  Incident& incident = entry->second;
  if (!is_new) return incident;
  incident.key = finding.key;
  // A group that grows while it settles is not raised the later for that.
  for_each_of_rule(incidents_, finding.rule, [&](const Incident& earlier) {
    if (!earlier.present && follows(finding, earlier))
      incident.settling = std::max(incident.settling, earlier.settling);
  });
  return incident;
}

void Incidents::take(const CaptureReport& report, const Match& match, Nanos step) {
  const Finding& finding = *match.finding;
  Incident& incident = *match.incident;
  incident.present = true;
  incident.replaced = false;
  const Moment last = finding.span.empty() ? at_.now : finding.span.last;
  const bool is_new = incident.finding.rule.empty();
  const bool later_frame = is_new || last.frame > incident.evidence.frame;
  const bool waiting = incident.open || incident.settling;
  if (!waiting && !later_frame) return;

  // A wait grows with no further frame.
  const bool waited_longer =
      last.frame == incident.evidence.frame &&
      (last.time > incident.evidence.time || finding.time_lost > incident.finding.time_lost);
  if (later_frame || waited_longer) {
    incident.evidence = last;
    incident.grew_at = at_.elapsed;
    incident.has_news |= !match.is_fragment;
  }
  // A window may hold a finding for longer than its own length, and the subnet's model for ever.
  incident.alive_at = std::min(at_.elapsed - window_length_, incident.grew_at) + window_length_;
  if (match.is_fragment) return;
  incident.has_news |= finding.severity != incident.finding.severity;
  if (!incident.open) incident.settling = incident.settling ? *incident.settling + step : 0;
  incident.json = finding_json(report, finding);
  incident.json["key"] = incident.key;
  incident.finding = finding;
  incident.finding.streams = std::vector<StreamId>{};
  incident.finding.caused_by.clear();
  incident.window_start = report.span.first.time;
  incident.window = at_.window;
}

void Incidents::review(Incident& incident) {
  if (!incident.present) incident.settling.reset();
  if (!incident.open) return;
  if (at_.elapsed - incident.alive_at < incident.hold) {
    incident.clear_due_at.reset();
  } else if (!incident.clear_due_at) {
    // On a pipe, time leaps with the first packet after a gap. The next ones may show the fault.
    incident.clear_due_at = at_.elapsed;
  } else if (at_.elapsed - *incident.clear_due_at >= settling_time) {
    return clear(incident, "quiet");
  }
  if (!incident.present) return;
  const Nanos since_told = at_.elapsed - incident.told_at;
  if (incident.finding.severity > incident.worst ||
      (has_changed_shape(incident) && since_told >= 5 * settling_time) ||
      (incident.has_news && since_told >= window_length_ / 4)) {
    tell(Notice::Kind::updated, incident);
  }
}

void Incidents::raise(Incident& incident) {
  const bool relapse = incident.times_raised != 0 &&
                       (at_.elapsed - incident.cleared_at) / relapse_holds < incident.hold;
  incident.hold =
      relapse ? std::min(2 * incident.hold, longest_hold_windows * window_length_) : window_length_;
  incident.open = true;
  incident.settling.reset();
  incident.clear_due_at.reset();
  ++incident.times_raised;
  ++raised_[incident.finding.rule];
  newly_raised_.push_back(&incident);
  tell(Notice::Kind::raised, incident);
  mark_replaced_by(incident);
}

/// Two incidents of a rule may turn out to be one.
void Incidents::mark_replaced_by(const Incident& incident) {
  for_each_of_rule(incidents_, incident.finding.rule, [&](Incident& other) {
    if (other.open && !other.present && other.window == at_.window &&
        share_a_host(other.finding, incident.finding))
      other.replaced = true;
  });
}

void Incidents::clear(Incident& incident, std::string_view reason) {
  tell(Notice::Kind::cleared, incident, reason);
  incident.open = false;
  incident.cleared_at = at_.elapsed;
  incident.json = {};
}

void Incidents::tell(Notice::Kind kind, Incident& incident, std::string_view reason) {
  constexpr std::string_view words[] = {"raised", "updated", "cleared"};
  const std::string_view word = words[static_cast<int>(kind)];
  const Finding& finding = incident.finding;
  const std::string time = utc_time(at_.now.time);
  Json event{{"event", word}, {"time", time}, {"key", incident.key}, {"report_key", finding.key}};
  if (!reason.empty()) event["reason"] = reason;
  event["window_start"] = utc_time(incident.window_start);
  event["finding"] = incident.json;
  std::string headline =
      fmt::format("{} {} {} {}{}{}", time, word, severity_name(finding.severity), finding.rule,
                  finding.subject.empty() ? "" : "  ", finding.subject);
  headline += reason.empty() ? ": " + finding.summary : fmt::format(" ({})", reason);
  listener_.on_notice({kind, finding.severity, json_text(event), std::move(headline)});
  incident.worst =
      kind == Notice::Kind::raised ? finding.severity : std::max(incident.worst, finding.severity);
  incident.told_at = at_.elapsed;
  incident.told_culprit = finding.culprit;
  incident.told_report_key = finding.key;
  incident.has_news = false;
}

void Incidents::raise_settling() {
  std::vector<Incident*> settling;
  for (auto& [key, incident] : incidents_) {
    if (incident.settling) settling.push_back(&incident);
  }
  std::sort(settling.begin(), settling.end(),
            [](const Incident* a, const Incident* b) { return a->finding.id < b->finding.id; });
  for (Incident* incident : settling) raise(*incident);
}

void Incidents::end_window() {
  for (auto& [key, incident] : incidents_) {
    if (incident.settling == 0 && incident.finding.severity < Severity::error)
      incident.settling.reset();
    if (incident.open && incident.replaced) clear(incident, "replaced");
  }
  raise_settling();
}

void Incidents::finish() {
  raise_settling();
  for (auto& [key, incident] : incidents_) {
    if (!incident.open) continue;
    if (!incident.present && incident.window == at_.window) {
      clear(incident, incident.replaced ? "replaced" : "withdrawn");
    } else if (at_.elapsed - incident.alive_at >= incident.hold) {
      clear(incident, "quiet");
    } else if (incident.has_news || has_changed_shape(incident)) {
      tell(Notice::Kind::updated, incident);
    }
  }
}

bool Incidents::any_settling() const {
  return std::any_of(incidents_.begin(), incidents_.end(),
                     [](const auto& entry) { return entry.second.settling.has_value(); });
}

bool Incidents::any_growing() const {
  return std::any_of(incidents_.begin(), incidents_.end(), [&](const auto& entry) {
    return entry.second.present && at_.elapsed - entry.second.grew_at < settling_time;
  });
}

std::vector<const Incident*> Incidents::take_raised() { return std::exchange(newly_raised_, {}); }

void Incidents::forget_old() {
  std::erase_if(incidents_, [](const auto& entry) {
    return entry.second.times_raised == 0 && !entry.second.settling;
  });
  if (incidents_.size() <= most_cleared_incidents) return;
  std::vector<std::pair<Nanos, std::string>> gone;
  for (const auto& [key, incident] : incidents_) {
    if (!incident.open && !incident.present) gone.emplace_back(incident.cleared_at, key);
  }
  std::sort(gone.begin(), gone.end());
  for (std::size_t i = 0; i + most_cleared_incidents < gone.size(); ++i)
    incidents_.erase(gone[i].second);
}

}  // namespace rdmascope::watch
