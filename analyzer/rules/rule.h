#pragma once

#include <fmt/format.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/facts.h"
#include "model/facts_options.h"
#include "model/finding.h"
#include "model/host_names.h"
#include "rules/policy/policy.h"

namespace rdmascope {

class Verdicts;
struct CaptureReport;
struct Counterpart;

/// A number that `[rules.ID]` in a policy can change. Its name ends in its unit.
struct Threshold {
  std::string_view name;
  double value;
  std::string_view meaning;
};

namespace topic {
/// What is counted of every frame. Only a limit that blinds all topics leaves it incomplete.
inline constexpr Topics census = Topics{1} << 31;
}  // namespace topic

/// A total that says how bad a rule's trouble is, for comparison with a baseline.
struct Gauge {
  std::string_view noun;
  std::uint64_t Totals::*count;
};

/// What `extract` keeps of a finding's span, besides its own traffic and the pauses.
enum class AlsoExtract : std::uint8_t { nothing, other_ip, every_frame };

enum class CheckLine : std::uint8_t {
  port_open,
  lossless_priority,
  ecn_marks,
  cnps_return,
  senders_react,
  pfc_last_resort
};

/// How a rule's verdict bears on a line of the checklist.
struct CheckRole {
  enum Weight : std::uint8_t {
    /// A warning or an error fails the line.
    fails,
    /// Even a note does.
    fails_as_note,
    /// A warning or an error counts only if the line's own evidence does not settle it.
    suggests,
  };
  CheckLine line;
  /// Of several rules that fail a line, the one with the lowest number is named.
  int precedence = 0;
  Weight weight = fails;
};

/// For a rule that judges a finished report, which may have been read back from a file.
struct Gate {
  /// `baseline` is null if none was given.
  void (*check)(CaptureReport&, const Counterpart* baseline, const Policy&, Verdicts&) = nullptr;
  /// Why the rule did not apply to this report; empty if it did.
  std::string_view (*why_idle)(const CaptureReport&) = nullptr;
  /// Its findings only point at others, so they come last and are no trouble of their own.
  bool restates = false;
};

/// How a rule's findings about single pairs of hosts are gathered into incidents.
struct Grouping {
  enum class By : std::uint8_t {
    nothing,
    /// Those with the same culprit are one, and so are those with none.
    culprit,
    /// Besides, a host whose traffic suffers at a far higher rate than the rest has a bad link.
    loss_rate,
    /// Those of one time are one, and a host that its peers all wait for is at fault.
    silence,
    /// The same, where traffic came back: the fault is then that host's link.
    interruption,
  };
  By by = By::nothing;
  /// A clause that begins the summary of many: "Packets were lost".
  std::string_view what;
  /// Keys of the evidence that add up. The others are those of the worst pair.
  std::vector<std::string_view> sums;
  /// Takes one more pair into the keys that do neither. It runs after `sums`.
  void (*combine)(Json& whole, const Json& part) = nullptr;
};

/// One file under catalog/ defines one of these, named as the file is. Its text feeds `explain`,
/// the manual and Wireshark's expert info.
struct Rule {
  std::string_view id;
  Severity severity;
  /// One sentence.
  std::string_view meaning;
  /// When it fires, when it holds back, and what it can be mistaken for.
  std::string_view details;
  std::string_view advice;
  /// For its findings with no culprit and no words of their own: what is known of the fault's
  /// place, and which capture would tell more. {0} and {1} are the finding's first two hosts.
  std::string_view blame;
  Grouping grouping;
  /// Its notes say why traffic was held up, and so open the report of such a capture.
  bool explains_holdups = false;
  std::vector<Threshold> thresholds;
  /// Rules whose findings this one's can cause, where they share time, hosts and class.
  std::vector<std::string_view> explains;
  /// The rule is inconclusive once a limit blinds one of these. One that reads `topic::path` runs
  /// only on a path.
  Topics reads = topic::all & ~topic::path;
  /// If this rule is inconclusive, the capture's health is unproven. The rule's reason is then
  /// shown under the verdict.
  bool doubt_leaves_unproven = false;
  std::vector<Gauge> grows_with;
  AlsoExtract also_extract = AlsoExtract::nothing;
  std::vector<CheckRole> checklist;
  /// Tells the engine of thresholds that it needs while it reads.
  void (*prepare)(const Rule&, const Policy&, FactsOptions&) = nullptr;
  /// A rule has either a check or a gate.
  void (*check)(const Facts&, const Policy&, Verdicts&) = nullptr;
  Gate gate;
};

/// Sorted by id.
std::span<const Rule* const> all_rules();
/// Null for an id that this version lacks, as a stored report may hold.
const Rule* find_rule(std::string_view id);
/// See Gate::restates.
bool only_restates(const Finding& finding);
/// Whether a limit that blinds these topics leaves `rule` unable to judge these facts.
bool is_blinded(const Rule& rule, Topics blinded, const Facts& facts);

/// Takes one rule's verdicts, and helps it to word them. A rule that says nothing is clean.
class Verdicts {
 public:
  /// `start` is the time of the capture's first frame.
  Verdicts(const Rule& rule, const Policy& policy, const HostNames& names, const Streams& streams,
           Nanos start, Diagnosis& diagnosis)
      : rule_{rule},
        policy_{policy},
        names_{names},
        streams_{streams},
        start_{start},
        diagnosis_{diagnosis} {}

  void add(Finding finding);
  /// Only a rule's first reason is kept.
  void inconclusive(std::string reason);
  /// Gives the checklist evidence that what the rule checks is in order. The first is kept.
  void confirm(std::string evidence) {
    diagnosis_.confirmations.emplace(rule_.id, std::move(evidence));
  }

  /// The policy's value, or else the rule's.
  double threshold(std::string_view name) const;
  std::string host(const Address& address) const { return names_.label(address); }
  /// A counter on that host. Name only those that the finding's own evidence would raise.
  Counter counter(CounterId id, const Address& address,
                  std::optional<std::uint8_t> priority = {}) const {
    Counter named = Counter::at(id, host(address), priority);
    named.address = address;
    return named;
  }
  /// "between 0.412 s and 0.655 s" or "at 0.412 s", from the capture's start.
  std::string when(const Span& span) const;
  /// The same for a finding, or "in 2 separate episodes (at 0.412 s and at 3600.000 s)".
  std::string when(const Finding& finding) const;
  std::string when(Moment moment) const { return when(Span{moment, moment}); }
  /// A finding with its subject, hosts and streams filled in.
  Finding about(const Address& src, const Address& dst, std::vector<StreamId> streams = {}) const;

 private:
  const Rule& rule_;
  const Policy& policy_;
  const HostNames& names_;
  const Streams& streams_;
  Nanos start_;
  Diagnosis& diagnosis_;
};

/// The policy's value, or else the rule's.
double threshold_under(const Policy& policy, const Rule& rule, std::string_view name);
/// The severity that a finding of `rule` ends with under `policy`, given the one that it asked for.
Severity severity_under(const Policy& policy, const Rule& rule, Severity asked = Severity::off);

}  // namespace rdmascope
