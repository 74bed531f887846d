// What a run found. The gates of rules/ci judge it, and each format renders it.
#pragma once

#include <algorithm>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/host_names.h"
#include "model/host_traffic.h"
#include "model/stream.h"
#include "model/totals.h"

namespace rdmascope {

/// What a table's row is about, so that the HTML report can lead from it to a chart. Any part may
/// be left out.
struct RowSubject {
  StreamId stream = no_stream;
  /// One host, or a sender and a receiver.
  std::vector<Address> hosts;
  Span span;
  /// A key of CaptureReport::charts.
  std::string chart;
};

/// Cells are plain, printable text.
struct Table {
  std::string title;
  std::vector<std::string> columns;
  /// The most telling first: a short report shows only some.
  std::vector<std::vector<std::string>> rows;
  /// Shown even in the short text report.
  bool essential = false;
  /// One for each row, or none.
  std::vector<RowSubject> subjects;
};

/// Why a finding, though reported, does not fail the run.
struct Excuse {
  enum class Kind { waiver, baseline };
  Kind kind = Kind::waiver;
  std::string reason;
};

/// The worst figures of any paused port and priority.
struct WorstPause {
  double percent = 0;
  double longest_s = 0;
  /// False if a link speed had to be assumed, since only a speed turns quanta into time.
  bool measured = true;

  void include(const WorstPause& other) {
    *this = {std::max(percent, other.percent), std::max(longest_s, other.longest_s),
             measured && other.measured};
  }
};

struct Timeline;

struct CaptureReport {
  /// As the user gave it, so not yet printable.
  std::string path;
  /// After a merge, the report that it came from, if another has a capture of the same path.
  std::string source;
  /// Why it could not be read. If set, nothing else is.
  std::string error;
  Span span;
  /// What the capture holds and what it can show, a sentence each.
  std::vector<std::string> overview;
  /// The evidence that nothing is wrong on the wire. Empty unless the capture is healthy.
  std::string all_clear;
  /// The gravest first.
  std::vector<HealthReason> health_reasons;
  Totals totals;
  Streams streams;
  HostNames names;
  /// By address. Their names and ranks are in `names`.
  std::vector<HostTraffic> hosts;
  /// Why a --host or a --qp fits nothing here, by that option as it was typed.
  std::map<std::string, std::string> unmatched_selectors;
  std::vector<Finding> findings;
  /// By finding id.
  std::map<std::uint32_t, Excuse> excused;
  std::vector<Inconclusive> inconclusive;
  std::vector<Check> checklist;
  WorstPause worst_pause;
  /// It compares several capture points.
  bool traces_path = false;
  /// Damage kept part of the file from being read.
  bool partly_read = false;
  /// In a report that was read back: the rules of the release that wrote it. Null otherwise.
  std::shared_ptr<const std::set<std::string, std::less<>>> rules_known;
  /// Its report is of the first release, whose findings have no variant.
  bool first_release = false;
  /// Rules that the policy had turned off when it was analysed.
  std::vector<std::string> rules_off;
  /// Budgets or required events were applied.
  bool expectations_checked = false;
  /// The baseline's capture that this one was compared with.
  std::optional<std::string> baseline_path;
  /// Findings were accepted only because that baseline is of an older release.
  bool baseline_outdated = false;
  /// In a run's first readable entry: the baseline's captures that the run lacks.
  std::vector<std::string> missing_captures;
  /// For people: classes, pauses, the subnet.
  std::vector<Table> tables;
  /// For programs: further keys of the capture's JSON entry, such as "subnet".
  Json details = Json::object();
  /// The same, for values too large to hold as a tree: each writes its own JSON.
  std::map<std::string, std::function<void(std::ostream&)>> streamed_details;
  /// For the HTML report: the data of each script in report/html/charts, under that script's name.
  std::map<std::string, Json> charts;
  /// Chart data, recorded only for the HTML report.
  std::shared_ptr<const Timeline> timeline;

  /// A fault that a waiver or a baseline excuses is still a fault.
  Health health() const {
    for (const Finding& finding : findings) {
      if (finding.severity >= Severity::warning) return Health::faulty;
    }
    Health worst = Health::healthy;
    for (const HealthReason& reason : health_reasons) worst = std::max(worst, reason.health);
    return worst;
  }
  /// One of the checks that a limit left inconclusive, or null.
  const Inconclusive* capped_check() const {
    const auto found = std::find_if(inconclusive.begin(), inconclusive.end(),
                                    [](const Inconclusive& check) { return check.capped; });
    return found == inconclusive.end() ? nullptr : &*found;
  }
  const Excuse* excuse(const Finding& finding) const {
    const auto found = excused.find(finding.id);
    return found == excused.end() ? nullptr : &found->second;
  }
  bool fails(const Finding& finding, Severity fail_on) const {
    return fail_on != Severity::off && finding.severity >= fail_on && excuse(finding) == nullptr;
  }
};

struct Report {
  std::vector<CaptureReport> captures;
  /// The least severity that fails the run; `off` for none.
  Severity fail_on = Severity::error;
  /// Rules that the policy turned off.
  std::set<std::string, std::less<>> rules_off;
};

}  // namespace rdmascope
