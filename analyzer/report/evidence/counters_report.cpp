// A report from counters alone.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "report/evidence/evidence_sections.h"
#include "rules/evidence/counter_signs.h"

namespace rdmascope::evidence {
namespace {

/// By rule, what no counter shows.
constexpr std::pair<std::string_view, std::string_view> capture_only[] = {
    {"retransmission-storm", "how much was sent again, and what that cost"},
    {"reordering", "whether a packet that came out of sequence was lost or late"},
    {"outage", "whether timeouts were scattered, or one long stop"},
    {"mtu-mismatch", "whether only large packets go unanswered"},
    {"priority-mismatch", "the DSCP and the PCP with which packets travel"},
    {"unprotected-priority", "whether RoCE travels on a lossless priority"},
    {"ecn-disabled", "whether the packets are ECN-capable"},
    {"cnp-priority", "the class in which CNPs travel"},
    {"shared-priority", "what other traffic shares RoCE's class"},
    {"pause-ignored", "whether a sender stops when it is paused"},
    {"pfc-deadlock", "whether links pause each other in a cycle"},
    {"protocol-violation", "whether a sender keeps the transport's rules"},
    {"iwarp-terminate", "why an iWARP connection ended"}};

bool has_transport_counters(const HostCounters& host) {
  return host.total(CounterId::out_of_sequence) || host.total(CounterId::sequence_naks_received) ||
         host.total(CounterId::ack_timeouts);
}

/// Congestion that was controlled is no fault, but it may be why a job is slow.
std::vector<Witness> signs_of_waiting(std::span<const HostCounters> hosts) {
  constexpr std::uint64_t fewest_events = 100;
  std::vector<Witness> found;
  for (const HostCounters& host : hosts) {
    const std::uint64_t packets = host.total(CounterId::packets_received).value_or(Rise{}).count;
    for (const CounterId id : {CounterId::pauses_received, CounterId::pauses_sent,
                               CounterId::ce_received, CounterId::cnps_handled}) {
      std::optional<Rise> rise = host.total(id);
      if (rise && rise->count >= std::max(fewest_events, packets / 100))
        found.push_back({&host, std::move(*rise)});
    }
  }
  return found;
}

/// Older firmware has no counter that says why a request failed. A flush only follows a failure, or
/// a shutdown.
std::vector<Witness> failed_requests_of(std::span<const HostCounters> hosts) {
  std::vector<Witness> found;
  for (const HostCounters& host : hosts) {
    std::optional<Rise> failed = host.total(CounterId::failed_requests);
    if (failed && failed->count > host.total(CounterId::flushed_requests).value_or(Rise{}).count)
      found.push_back({&host, std::move(*failed)});
  }
  return found;
}

void judge_counter_health(const Evidence& evidence, CaptureReport& report) {
  std::vector<std::string> incomplete;
  std::size_t compared = 0;
  bool idle = true;
  for (const HostCounters& host : evidence.hosts) {
    if (host.incomplete || host.rises.empty()) incomplete.push_back(host.label(report.names));
    compared += host.rises.size();
    idle &= host.total(CounterId::packets_received).has_value() &&
            std::ranges::all_of(host.rises, &Rise::is_zero);
  }
  const auto doubt = [&](std::string text) {
    report.health_reasons.push_back({Health::unproven, std::move(text)});
  };
  if (!evidence.errors.empty()) doubt("Some of the files could not be used.");
  if (const std::vector<Witness> failed = failed_requests_of(evidence.hosts); !failed.empty()) {
    doubt(fmt::format("Requests completed with an error: {}. The program's log has their status.",
                      rises_text(failed, report.names)));
  }
  if (!incomplete.empty())
    doubt(fmt::format("The counters of {} are incomplete.", listed(incomplete)));
  if (std::ranges::none_of(evidence.hosts, has_transport_counters)) {
    doubt(
        "No host's files have the counters of RDMA's losses and timeouts, which `rdma statistic "
        "show` prints.");
  } else if (idle) {
    doubt("No packet was received between the readings, so they show nothing about the network.");
  }
  if (const std::vector<Witness> waiting = signs_of_waiting(evidence.hosts); !waiting.empty()) {
    report.health_reasons.push_back(
        {Health::held_up,
         fmt::format("There was congestion: {}. Only a capture can tell what it cost.",
                     rises_text(waiting, report.names))});
  }
  if (report.health() != Health::healthy) return;
  report.all_clear = fmt::format(
      "None of the {} that were compared shows a fault. Not every fault raises a counter.",
      counted(compared, "counter"));
}

}  // namespace

CaptureReport counters_report(const Evidence& evidence, const Policy& policy) {
  CaptureReport report{.path = "counters"};
  if (evidence.hosts.empty()) {
    report.error = fmt::format("{}", fmt::join(evidence.errors, "; "));
    return report;
  }
  for (const auto& [address, name] : policy.host_names)
    report.names.names[address] = printable(name);
  std::vector<std::string> labels;
  for (const HostCounters& host : evidence.hosts) {
    if (!host.name.empty() && !host.addresses.empty())
      report.names.names.emplace(host.addresses[0], host.name);
    labels.push_back(host.label(report.names));
  }
  for (const auto& [rule, settings] : policy.rules) {
    if (settings.severity == Severity::off) report.rules_off.push_back(rule);
  }
  CounterVerdicts verdicts = judge_counters(evidence.hosts, policy, report.names);
  for (CounterSign& sign : verdicts.signs) report.findings.push_back(std::move(sign.finding));
  for (const auto& [rule, question] : capture_only)
    report.inconclusive.push_back(
        {std::string{rule}, fmt::format("Only a capture shows {}.", question)});
  report.inconclusive.insert(report.inconclusive.end(), verdicts.inconclusive.begin(),
                             verdicts.inconclusive.end());

  report.overview.push_back(
      fmt::format("The counters of {}, with no capture. They cover all of a "
                  "port's traffic between the two readings.",
                  listed(labels)));
  add_host_counters(evidence.hosts, true, report);
  for (const std::string& error : evidence.errors)
    report.overview.push_back("Not used: " + error + ".");
  if (!evidence.errors.empty()) report.details["evidence_errors"] = evidence.errors;
  report.details["counters_only"] = true;
  judge_counter_health(evidence, report);
  return report;
}

}  // namespace rdmascope::evidence
