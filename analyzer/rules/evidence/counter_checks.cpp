#include "rules/evidence/counter_checks.h"

#include <algorithm>
#include <map>
#include <set>

#include "rules/rule.h"

namespace rdmascope::evidence {
namespace {

/// The capture and the readings may come from different clocks.
constexpr Nanos reading_clock_slack = 60 * second;

/// Only readings from before a finding's start and after its end can contradict it.
bool encloses_span(const HostCounters& host, const Span& span) {
  return !host.interval || span.empty() ||
         (host.interval->first <= span.first.time && host.interval->second >= span.last.time);
}

CounterCheck check_counter(const Counter& counter, const Finding& finding,
                           const HostCounters& host) {
  if (!counter.id) return {};
  const std::optional<Rise> rise = host.total(*counter.id, counter.priority, counter.address);
  if (!rise) return {};
  CounterCheck check{.at_least = rise->at_least, .read_as = rise->name};
  if (rise->count == 0 && rise->at_least) return check;
  check.observed = rise->count;
  // rxe counts a sequence NAK only if it also acknowledges earlier packets.
  if (rise->count == 0 && rise->name == kind_of(CounterId::sequence_naks_received).names.back())
    return check;
  if (rise->count != 0 ? !misses_span(host, finding.span) : encloses_span(host, finding.span))
    check.agrees = rise->count != 0;
  return check;
}

/// The events raise one counter of a group or another, so the group is judged as a whole.
void judge_alternatives(std::span<Counter> group) {
  const auto any = [&](auto test) {
    return std::ranges::any_of(
        group, [&](const Counter& each) { return each.check && test(*each.check); });
  };
  const bool confirmed = any([](const CounterCheck& each) { return each.agrees == true; });
  const bool unknown = any([](const CounterCheck& each) { return each.at_least; });
  for (Counter& counter : group) {
    if (!counter.check || counter.check->agrees != false) continue;
    if (confirmed || unknown)
      counter.check->agrees = confirmed ? std::optional{true} : std::nullopt;
  }
}

/// Whether a finding of `cause` would bring the events of `symptom` with it.
bool leads_to(std::string_view cause, std::string_view symptom, int steps = 2) {
  const Rule* rule = find_rule(cause);
  if (cause == symptom) return true;
  return rule != nullptr && steps > 0 &&
         std::ranges::any_of(rule->explains, [&](std::string_view next) {
           return leads_to(next, symptom, steps - 1);
         });
}

bool accounts_for(const Finding& finding, const CounterSign& sign, const Witness& witness,
                  const std::vector<Address>& addresses) {
  const bool same_host = addresses.empty() || std::ranges::find_first_of(
                                                  finding.hosts, addresses) != finding.hosts.end();
  // Pauses are known by their link, and not by a host.
  if (!same_host) return finding.hosts.empty() && finding.rule == sign.finding.rule;
  if (std::ranges::any_of(finding.counters,
                          [&](const Counter& each) { return each.id == witness.rise.id; }))
    return true;
  return finding.severity >= Severity::warning ? leads_to(finding.rule, sign.finding.rule)
                                               : finding.rule == sign.finding.rule;
}

/// The capture's own count of what a counter counts, where it has one.
std::optional<std::uint64_t> captured_count(CounterId id, const Totals& totals) {
  if (id == CounterId::sequence_naks_received) return totals.sequence_naks;
  if (id == CounterId::rnr_naks_received) return totals.rnr_naks;
  if (id == CounterId::ack_timeouts) return totals.retransmitted_packets;
  return std::nullopt;
}

}  // namespace

void apply_host_settings(const Evidence& evidence, Policy& policy) {
  const HostNames names{policy.host_names};
  std::map<std::uint8_t, std::set<std::uint8_t>> priorities;
  std::set<Trust> trusts;
  for (const HostCounters& host : evidence.hosts) {
    for (const Address& address : host.addresses_among(names)) {
      const DeviceSettings* settings = host.settings_for(address);
      if (settings == nullptr) continue;
      if (settings->pfc) policy.host_pfc[address] = *settings->pfc;
      // dcb shows no trust, but a NIC that has a DSCP map goes by it.
      const bool by_dscp = settings->trust != Trust::pcp && !settings->dscp_to_priority.empty();
      trusts.insert(by_dscp ? Trust::dscp : Trust::unknown);
      for (const auto& [dscp, priority] : settings->dscp_to_priority) {
        if (by_dscp) priorities[dscp].insert(priority);
      }
    }
  }
  if (policy.trust == Trust::unknown && trusts.size() == 1) policy.trust = *trusts.begin();
  for (const auto& [dscp, mapped] : priorities) {
    if (!policy.dscp_to_priority[dscp] && mapped.size() == 1)
      policy.dscp_to_priority[dscp] = *mapped.begin();
  }
}

bool misses_span(const HostCounters& host, const Span& span) {
  return host.interval && !span.empty() &&
         (host.interval->second < span.first.time - reading_clock_slack ||
          host.interval->first - reading_clock_slack > span.last.time);
}

void check_named_counters(std::span<const HostCounters> hosts, CaptureReport& report) {
  std::multimap<Address, const HostCounters*> by_address;
  for (const HostCounters& host : hosts) {
    for (const Address& address : host.addresses_among(report.names))
      by_address.emplace(address, &host);
  }
  for (Finding& finding : report.findings) {
    for (Counter& counter : finding.counters) {
      CounterCheck check;
      auto [at, end] = by_address.equal_range(counter.address.value_or(Address{}));
      for (; at != end && check.read_as.empty(); ++at)
        check = check_counter(counter, finding, *at->second);
      counter.check = std::move(check);
    }
    for (auto first = finding.counters.begin(); first != finding.counters.end();) {
      const auto end = std::find_if(first + 1, finding.counters.end(),
                                    [](const Counter& each) { return !each.alternative; });
      judge_alternatives({first, end});
      first = end;
    }
  }
}

std::vector<UnseenTrouble> unseen_trouble(std::span<const HostCounters> hosts, const Policy& policy,
                                          const CaptureReport& report) {
  std::vector<UnseenTrouble> unseen;
  for (const CounterSign& sign : judge_counters(hosts, policy, report.names).signs) {
    if (sign.finding.severity < Severity::warning) continue;
    UnseenTrouble wholly{sign.finding.rule};
    UnseenTrouble mostly{sign.finding.rule};
    for (const Witness& witness : sign.witnesses) {
      const std::vector<Address> addresses = witness.host->addresses_among(report.names);
      const auto captured = captured_count(witness.rise.id, report.totals);
      if (std::ranges::none_of(report.findings, [&](const Finding& finding) {
            return accounts_for(finding, sign, witness, addresses);
          })) {
        wholly.witnesses.push_back(witness);
      } else if (captured && witness.rise.count / 2 > *captured + 5) {
        mostly.witnesses.push_back(witness);
        mostly.captured = std::max(mostly.captured.value_or(0), *captured);
      }
    }
    if (!wholly.witnesses.empty()) unseen.push_back(std::move(wholly));
    if (!mostly.witnesses.empty()) unseen.push_back(std::move(mostly));
  }
  return unseen;
}

}  // namespace rdmascope::evidence
