#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/counters.h"
#include "model/episodes.h"
#include "model/health.h"
#include "model/host_names.h"
#include "model/observation.h"
#include "model/severity.h"
#include "model/sightings.h"
#include "wire/address.h"

namespace rdmascope {

using Json = nlohmann::ordered_json;

enum class Confidence : std::uint8_t { high, medium };

/// A measure that broke a bound of the policy: a budget if it is above it, else a requirement.
struct Breach {
  double value = 0;
  double limit = 0;
};

/// What tells one finding of a rule from another.
struct FindingCase {
  std::vector<Address> hosts;
  std::string variant;
};

/// Who is at fault, as opposed to who suffered.
struct Culprit {
  /// A host's own NIC or software; or a link, port or queue, whose `hosts` are those that it
  /// serves.
  enum class Where : std::uint8_t { host, network };
  Where where = Where::host;
  std::vector<Address> hosts;

  bool operator==(const Culprit&) const = default;
};

/// By Culprit::Where.
inline constexpr std::string_view culprit_place_names[] = {"host", "network"};

/// How much one pair of hosts suffered, for setting it against other pairs.
struct Symptom {
  struct Events {
    std::uint64_t count = 0;
    /// Of those, the ones known to lie between the capture point and that end.
    std::uint64_t near_source = 0;
    std::uint64_t near_destination = 0;
  };
  /// Among packets from the finding's first host to its second, and among those that come back.
  Events along{.count = 1};
  Events against;
  /// Symptoms of different kinds are never one incident.
  std::string kind;
};

/// Text in a finding is plain and already printable(); each format escapes it.
struct Finding {
  std::uint32_t id = 0;
  std::string rule;
  /// The same for the same incident in another window or run. It is made from the rule, `hosts`,
  /// `priority` and `variant`.
  std::string key;
  /// Tells apart the findings that one rule can raise for the same hosts: a NAK code, a port. It
  /// must not depend on rank, frame numbers, times or display names.
  std::string variant;
  /// False where `hosts` are only those that happened to suffer, and so stay out of the key.
  bool hosts_identify = true;
  /// A rule may leave this off, which stands for its default.
  Severity severity = Severity::off;
  /// Who: "192.0.2.1 → 192.0.2.2  QP 0x000012". Empty for the capture as a whole.
  std::string subject;
  /// What, how much, when and on what evidence, in whole sentences.
  std::string summary;
  /// A rule may leave this empty, which stands for its general advice.
  std::string advice;
  std::vector<Counter> counters;
  Confidence confidence = Confidence::high;
  /// Empty if the capture cannot tell.
  std::optional<Culprit> culprit;
  /// Who is at fault in whole sentences, or else which capture would tell. A rule may leave this
  /// empty, which stands for the plain words for its culprit, or for the rule's own.
  std::string blame;
  /// Read only where the rule has a Grouping.
  Symptom symptom;

  std::vector<StreamId> streams;
  /// Sender first. With `streams`, `span` and `priority`, these say which findings are related.
  std::vector<Address> hosts;
  std::optional<std::uint8_t> priority;
  Span span;
  /// Where a rule knows them, the parts of `span` in which it happened.
  Episodes episodes;
  /// The few frames that show it best. They get `rdma.finding` and an expert item.
  std::vector<FrameNumber> frames;
  /// Selects the evidence, `frames` among it. Left empty, it is made from the streams and span.
  std::string filter;
  Nanos time_lost = 0;
  /// For the reader of the report. Only a baseline reads any of it back: `code`, `reason`, `cause`.
  Json evidence = Json::object();
  std::vector<std::uint32_t> caused_by;
  /// Its own evidence shows that no other finding is its cause, even one of the same hosts and
  /// time.
  bool is_root = false;
  /// It rests on more traffic than its causes do, so those that have no culprit take its own.
  bool locates_causes = false;
  std::optional<Breach> breach;
  /// It stands for the many lesser findings of its rule.
  bool folded = false;
  /// Those findings, or the pairs of hosts that one incident is made of.
  std::vector<FindingCase> folded_cases;

  /// For an incident that is known by a device or a setting, whichever hosts it affects.
  void identify_by(std::string identity) {
    variant = std::move(identity);
    hosts_identify = false;
  }
  void blame_host(const Address& host) { culprit = Culprit{Culprit::Where::host, {host}}; }
  void blame_network(std::vector<Address> served = {}) {
    culprit = Culprit{Culprit::Where::network, std::move(served)};
  }
  void cite(Moment moment) {
    span.include(moment);
    if (moment.frame != 0) frames.push_back(moment.frame);
  }
  void cite(const Sightings& sightings) {
    span.include(sightings.span);
    frames.insert(frames.end(), sightings.frames.begin(), sightings.frames.end());
  }
};

/// A check that this capture cannot support.
struct Inconclusive {
  std::string rule;
  /// Why, and how to capture better.
  std::string reason;
  /// A limit left the rule's facts incomplete.
  bool capped = false;
};

/// A line of the deployment checklist.
struct Check {
  enum class Result { pass, fail, cannot_tell };
  std::string id;
  std::string title;
  Result result = Result::cannot_tell;
  std::string reason;
};

/// By Check::Result.
inline constexpr std::string_view check_result_names[] = {"pass", "fail", "cannot-tell"};

struct Selected;

struct Diagnosis {
  /// Roots before their symptoms; otherwise by severity and time lost. Ids are indexes.
  std::vector<Finding> findings;
  std::vector<Inconclusive> inconclusive;
  /// By rule, its evidence that what it checks is in order.
  std::map<std::string, std::string, std::less<>> confirmations;
  std::vector<Check> checklist;
  std::vector<HealthReason> health_reasons;
  /// As the findings call the hosts.
  HostNames names;
  /// What --host and --qp chose; null without them.
  std::shared_ptr<const Selected> selected;
};

}  // namespace rdmascope
