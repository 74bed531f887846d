#include "run/watch/incidents.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "report/json/json_report.h"

namespace rdmascope::watch {
namespace {

constexpr std::size_t most_cleared_incidents = 1024;
/// An incident that returns within this many holds of being cleared is held twice as long...
constexpr Nanos relapse_holds = 4;
/// ...up to this many windows.
constexpr Nanos longest_hold_windows = 32;

bool share_a_host(const Finding& a, const Finding& b) {
  return a.hosts.empty() || b.hosts.empty() ||
         std::find_first_of(a.hosts.begin(), a.hosts.end(), b.hosts.begin(), b.hosts.end()) !=
             a.hosts.end();
}

}  // namespace

void Incidents::observe(const CaptureReport& report, const Checkpoint& at) {
  // A gap between packets settles little, since nothing in it could have told against a finding.
  const Nanos step = std::min(at.elapsed - at_.elapsed, settling_time / 2);
  at_ = at;
  newly_raised_.clear();
  forget_old();
  for (auto& [key, incident] : incidents_) incident.present = false;
  for (const Finding& finding : report.findings) {
    if (report.fails(finding, Severity::warning)) take(report, finding, step);
  }
  // In the report's order, so that a cause is raised before its symptoms.
  for (const Finding& finding : report.findings) {
    const auto found = incidents_.find(finding.key);
    if (found != incidents_.end() && found->second.present &&
        found->second.settling >= settling_time)
      raise(found->second);
  }
  for (auto& [key, incident] : incidents_) review(incident);
}

void Incidents::take(const CaptureReport& report, const Finding& finding, Nanos step) {
  const auto [entry, is_new] = incidents_.try_emplace(finding.key);
  Incident& incident = entry->second;
  incident.present = true;
  const Moment last = finding.span.empty() ? at_.now : finding.span.last;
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
    incident.has_news = true;
  }
  incident.has_news |= finding.severity != incident.finding.severity;
  // A window may hold a finding for longer than its own length, and the subnet's model for ever.
  incident.alive_at = std::min(at_.elapsed - window_length_, incident.grew_at) + window_length_;
  if (!incident.open) incident.settling = incident.settling ? *incident.settling + step : 0;
  incident.json = finding_json(report, finding);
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
  const bool new_culprit = incident.finding.culprit != incident.told_culprit;
  if (incident.finding.severity > incident.worst ||
      (new_culprit && since_told >= 5 * settling_time) ||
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
  // A rule may regroup its findings as more hosts suffer, and the group has a key of its own.
  for (auto& [key, other] : incidents_) {
    if (other.open && !other.present && other.window == at_.window &&
        other.finding.rule == incident.finding.rule &&
        share_a_host(other.finding, incident.finding))
      clear(other, "replaced");
  }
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
  Json event{{"event", word}, {"time", time}, {"key", finding.key}};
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
  }
  raise_settling();
}

void Incidents::finish() {
  raise_settling();
  for (auto& [key, incident] : incidents_) {
    if (!incident.open) continue;
    if (!incident.present && incident.window == at_.window) {
      clear(incident, "withdrawn");
    } else if (at_.elapsed - incident.alive_at >= incident.hold) {
      clear(incident, "quiet");
    } else if (incident.has_news || incident.finding.culprit != incident.told_culprit) {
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
