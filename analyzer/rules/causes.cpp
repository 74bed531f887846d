#include "rules/causes.h"

#include <algorithm>
#include <numeric>

#include "rules/rule.h"

namespace rdmascope {
namespace {

/// A cause may show a little after its symptom, as when the first drop precedes the first pause;
/// a symptom may come a retry timer after its cause.
constexpr Nanos least_slack = 10 * millisecond;
constexpr Nanos longest_retry = 5 * second;

/// What is compared, sorted once.
struct Scope {
  std::vector<StreamId> streams;
  std::vector<Address> hosts;
  /// A bit for each priority; 0 when unknown.
  unsigned priorities = 0;
  Nanos round_trip = 0;
  /// The pairs that an incident is made of, the lower address first.
  std::vector<HostPair> pairs;
  /// The hosts whose link is at fault for an incident of many pairs.
  std::vector<Address> bad_links;
};

Scope scope_of(const Finding& finding, const Facts& facts) {
  Scope scope{finding.streams, finding.hosts};
  for (const StreamId id : finding.streams) {
    if (facts.streams.find(id) == nullptr) continue;
    scope.round_trip = std::max(scope.round_trip, facts.streams[id].ack_latency.median);
    scope.priorities |= facts.fabric.priorities_of(id);
  }
  if (finding.priority) scope.priorities = 1U << (*finding.priority & 15);
  std::sort(scope.streams.begin(), scope.streams.end());
  std::sort(scope.hosts.begin(), scope.hosts.end());
  scope.hosts.erase(std::unique(scope.hosts.begin(), scope.hosts.end()), scope.hosts.end());
  for (const FindingCase& one : finding.folded_cases) {
    if (one.hosts.size() == 2) scope.pairs.emplace_back(std::minmax(one.hosts[0], one.hosts[1]));
  }
  std::sort(scope.pairs.begin(), scope.pairs.end());
  if (!scope.pairs.empty() && finding.culprit && finding.culprit->where == Culprit::Where::network)
    scope.bad_links = finding.culprit->hosts;
  return scope;
}

template <typename T>
std::size_t count_common(const std::vector<T>& a, const std::vector<T>& b) {
  const auto& [few, many] = a.size() < b.size() ? std::tie(a, b) : std::tie(b, a);
  std::size_t count = 0;
  for (const T& item : few) count += std::binary_search(many.begin(), many.end(), item) ? 1 : 0;
  return count;
}

/// Whether all the traffic of `symptom` crosses the links that `cause` blames.
bool crosses_bad_link(const Scope& cause, const Scope& symptom) {
  const auto crosses = [&](const HostPair& pair) {
    return std::ranges::any_of(cause.bad_links, [&](const Address& host) {
      return host == pair.first || host == pair.second;
    });
  };
  if (!symptom.pairs.empty()) return std::ranges::all_of(symptom.pairs, crosses);
  return symptom.hosts.size() == 2 && crosses({symptom.hosts[0], symptom.hosts[1]});
}

bool share_traffic(const Scope& cause, const Scope& symptom) {
  if (cause.priorities != 0 && symptom.priorities != 0 &&
      (cause.priorities & symptom.priorities) == 0) {
    return false;
  }
  if (count_common(cause.streams, symptom.streams) != 0 || crosses_bad_link(cause, symptom))
    return true;
  // An incident may have every host of a cluster among its sufferers, and yet few of their pairs.
  for (const auto& [many, other] : {std::tie(cause, symptom), std::tie(symptom, cause)}) {
    if (many.pairs.empty()) continue;
    if (!other.pairs.empty()) return count_common(many.pairs, other.pairs) != 0;
    if (other.hosts.size() == 2)
      return count_common(many.pairs, {HostPair{other.hosts[0], other.hosts[1]}}) != 0;
  }
  // No hosts means anyone. One host in common is not enough between two pairs: a fault of A and B
  // says nothing of A and C.
  const std::size_t needed = std::min({cause.hosts.size(), symptom.hosts.size(), std::size_t{2}});
  return count_common(cause.hosts, symptom.hosts) >= needed;
}

std::span<const Span> times_of(const Finding& finding) {
  return finding.episodes.spans().size() > 1 ? finding.episodes.spans()
                                             : std::span{&finding.span, 1};
}

bool share_time(const Finding& cause, const Finding& symptom, Nanos round_trip) {
  if (cause.span.empty() || symptom.span.empty()) return true;
  const Nanos slack = std::max(least_slack, 4 * std::min(round_trip, longest_retry));
  const Nanos lag = std::min(symptom.time_lost, longest_retry);
  for (const Span& effect : times_of(symptom)) {
    // A stray early event does not acquit a cause, but a symptom already half over does.
    const Nanos halfway = effect.first.time + effect.duration() / 2;
    for (const Span& origin : times_of(cause)) {
      if (origin.first.time - halfway <= slack &&
          effect.first.time - origin.last.time <= slack + lag)
        return true;
    }
  }
  return false;
}

/// A stall of a few pairs of hosts does not explain an incident that is mostly of other pairs.
bool is_wide_enough(const Finding& cause, const Scope& own, const Scope& symptom) {
  const Grouping::By by = find_rule(cause.rule)->grouping.by;
  if (by != Grouping::By::silence && by != Grouping::By::interruption) return true;
  return 4 * std::max<std::size_t>(own.pairs.size(), 1) >= symptom.pairs.size();
}

bool may_explain(const Finding& cause, const Finding& symptom) {
  if (symptom.is_root && cause.culprit != symptom.culprit) return false;
  if (cause.severity <= Severity::note && symptom.severity > Severity::note) return false;
  const Rule* rule = find_rule(cause.rule);
  return rule != nullptr && std::find(rule->explains.begin(), rule->explains.end(), symptom.rule) !=
                                rule->explains.end();
}

/// Causes by symptom, with no cycle. Nodes are indexes into the ranked findings.
class CauseGraph {
 public:
  explicit CauseGraph(std::size_t size) : causes_(size), symptoms_(size), placed_(size) {}

  void link(std::uint32_t cause, std::uint32_t symptom) {
    std::vector<bool> visited(causes_.size());
    if (descends_from(cause, symptom, visited)) return;
    causes_[symptom].push_back(cause);
    symptoms_[cause].push_back(symptom);
  }

  const std::vector<std::uint32_t>& causes(std::uint32_t node) const { return causes_[node]; }

  /// Each finding in rank order, with its causes before it and its symptoms straight after.
  std::vector<std::uint32_t> order() {
    for (std::uint32_t node = 0; node < causes_.size(); ++node) {
      const std::size_t first = order_.size();
      place(node);
      for (std::size_t next = first; next < order_.size(); ++next) {
        for (const std::uint32_t symptom : symptoms_[order_[next]]) place(symptom);
      }
    }
    return order_;
  }

 private:
  bool descends_from(std::uint32_t node, std::uint32_t ancestor, std::vector<bool>& visited) const {
    if (node == ancestor) return true;
    if (visited[node]) return false;
    visited[node] = true;
    return std::any_of(causes_[node].begin(), causes_[node].end(), [&](std::uint32_t cause) {
      return descends_from(cause, ancestor, visited);
    });
  }

  void place(std::uint32_t node) {
    if (placed_[node]) return;
    placed_[node] = true;
    for (const std::uint32_t cause : causes_[node]) place(cause);
    order_.push_back(node);
  }

  std::vector<std::vector<std::uint32_t>> causes_;
  std::vector<std::vector<std::uint32_t>> symptoms_;
  std::vector<bool> placed_;
  std::vector<std::uint32_t> order_;
};

}  // namespace

void link_causes(std::vector<Finding>& findings, const Facts& facts) {
  std::vector<Scope> scopes;
  scopes.reserve(findings.size());
  for (const Finding& finding : findings) scopes.push_back(scope_of(finding, facts));

  // Where two findings could explain each other, the one that began first is the cause.
  std::vector<std::uint32_t> by_start(findings.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::stable_sort(by_start.begin(), by_start.end(), [&](std::uint32_t a, std::uint32_t b) {
    return findings[a].span.first.frame < findings[b].span.first.frame;
  });
  CauseGraph graph{findings.size()};
  for (const std::uint32_t cause : by_start) {
    for (std::uint32_t symptom = 0; symptom < findings.size(); ++symptom) {
      if (may_explain(findings[cause], findings[symptom]) &&
          share_time(findings[cause], findings[symptom], scopes[symptom].round_trip) &&
          share_traffic(scopes[cause], scopes[symptom]) &&
          is_wide_enough(findings[cause], scopes[cause], scopes[symptom])) {
        graph.link(cause, symptom);
      }
    }
  }

  const std::vector<std::uint32_t> order = graph.order();
  std::vector<std::uint32_t> id_of(order.size());
  for (std::uint32_t id = 0; id < order.size(); ++id) id_of[order[id]] = id;
  std::vector<Finding> ordered;
  ordered.reserve(order.size());
  for (const std::uint32_t node : order) {
    Finding& finding = ordered.emplace_back(std::move(findings[node]));
    finding.id = id_of[node];
    finding.caused_by.clear();
    for (const std::uint32_t cause : graph.causes(node)) finding.caused_by.push_back(id_of[cause]);
    std::sort(finding.caused_by.begin(), finding.caused_by.end());
  }
  findings = std::move(ordered);
}

}  // namespace rdmascope
