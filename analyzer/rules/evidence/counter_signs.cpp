#include "rules/evidence/counter_signs.h"

#include <algorithm>
#include <initializer_list>
#include <set>
#include <utility>

#include "rules/keys.h"
#include "rules/rule.h"

namespace rdmascope::evidence {
namespace {

using Id = CounterId;
using Witnesses = std::vector<Witness>;

constexpr std::size_t most_counters_named = 16;

/// What a rise means, in the words of a finding.
struct Meaning {
  std::string_view rule;
  std::string_view variant;
  /// A clause, which the figures follow.
  std::string_view what;
  /// Whole sentences on what the counters leave open.
  std::string_view caveat;
  /// Empty for the rule's own.
  std::string_view advice;
  Severity severity = Severity::off;
  Confidence confidence = Confidence::high;
};

std::uint64_t count_on(const HostCounters& host, Id id) {
  const std::optional<Rise> rise = host.total(id);
  return rise ? rise->count : 0;
}

/// The host has the counter, and it certainly did not rise.
bool stayed_at_zero(const HostCounters& host, Id id) {
  const std::optional<Rise> rise = host.total(id);
  return rise && rise->is_zero();
}

/// rxe counts every round of resends as a timeout, those that a NAK asked for too.
bool may_answer_naks(const Witness& timeouts, std::uint64_t sequence_naks) {
  return timeouts.rise.name == kind_of(Id::ack_timeouts).names.back() &&
         timeouts.rise.count <= sequence_naks + count_on(*timeouts.host, Id::rnr_naks_received);
}

std::uint64_t sum_of(const Witnesses& witnesses) {
  std::uint64_t sum = 0;
  for (const Witness& each : witnesses) sum += std::min(each.rise.count, UINT64_MAX - sum);
  return sum;
}

Witnesses operator+(Witnesses first, const Witnesses& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

class CounterJudge {
 public:
  CounterJudge(std::span<const HostCounters> hosts, const Policy& policy, const HostNames& names)
      : hosts_{hosts}, policy_{policy}, names_{names} {}

  /// A cause is looked for before what it can cause.
  CounterVerdicts judge() && {
    check_links();
    check_pause_storms();
    check_refusals();
    check_congestion_control();
    check_pauses();
    check_receivers();
    check_loss();
    check_timeouts();
    check_handshakes();
    return std::move(verdicts_);
  }

 private:
  void check_links() {
    raise({"link-down", "", "A link went down", "",
           "If nobody rebooted a switch or pulled a cable then, read the error counters at both "
           "ends of that link, and reseat or replace its cable or transceiver."},
          risen("link-down", {Id::link_downs, Id::ethernet_link_downs}), Culprit::Where::network);
    raise({"port-errors", "physical", "A link is damaging packets", "",
           "Clean, reseat or replace the cable or transceiver of that port, and read the counters "
           "again under load."},
          risen("port-errors", {Id::symbol_errors, Id::port_receive_errors, Id::link_recoveries,
                                Id::link_integrity_errors, Id::buffer_overruns, Id::bad_frames}),
          Culprit::Where::network);
    raise({"port-errors", "discards", "A port dropped packets that it could not send", "",
           "Look for a dead link or lasting congestion beyond that port (`ibqueryerrors`)."},
          risen("port-errors", {Id::transmit_discards}));
    raise({"bad-crc", "", "Packets arrived with a wrong ICRC",
           "A capture would tell scattered damage from a device that rewrites headers."},
          risen("bad-crc", {Id::bad_icrcs}));
  }

  void check_pause_storms() {
    raise(
        {"pfc-storm", "nic", "A NIC stalled, and kept its link paused until its own guard tripped",
         "", "Look at that host's PCIe link, its memory and its driver."},
        risen("pfc-storm", {Id::nic_pause_storms}), Culprit::Where::host);
    Witnesses storms = risen("pfc-storm", {Id::watchdog_storms});
    for (const HostCounters& host : hosts_) {
      // A storm that began before the first reading leaves no rise.
      if (host.stormed.empty() || count_on(host, Id::watchdog_storms) != 0) continue;
      const auto& [port, priority] = *host.stormed.begin();
      storms.push_back(
          {&host, {Id::watchdog_storms, priority, "storms detected", 0, false, {port}}});
    }
    std::vector<std::string> lasting;
    for (const Witness& storm : storms) {
      for (const auto& [port, priority] : storm.host->stormed)
        lasting.push_back(fmt::format("{}:{}", port, priority));
    }
    const std::string caveat =
        lasting.empty() ? ""
                        : fmt::format("At the second reading it went on at {}.", listed(lasting));
    raise({"pfc-storm", "watchdog", "A switch's PFC watchdog found a queue paused without a break",
           caveat,
           "The device on that port sends the pauses. If it is a host, look at its PCIe link, its "
           "memory and its driver; if it is a switch, read that one's watchdog next."},
          storms.empty() ? storms : storms + risen({}, {Id::watchdog_drops}));

    // Some pause lasted at least as long as their mean.
    const double least_us = 1000 * threshold("pfc-storm", "min_paused_ms");
    Witnesses held;
    for (const HostCounters& host : hosts_) {
      for (std::uint8_t priority = 0; priority < priority_count; ++priority) {
        const auto time = host.total(Id::pause_time_received, priority);
        const auto ends = host.total(Id::pause_ends_received, priority);
        if (!time || !ends || ends->at_least || time->devices.size() > 1) continue;
        if (static_cast<double>(time->count) / (static_cast<double>(ends->count) + 1) >= least_us)
          held.push_back({&host, *time});
      }
    }
    raise({"pfc-storm", "paused", "A NIC was paused for a long time, in few pauses",
           "The switch sent them, and its own counters show who paused it in turn."},
          held);
  }

  void check_refusals() {
    raise({"pkey-mismatch", "", "Packets were dropped for their P_Key"},
          risen("pkey-mismatch", {Id::bad_pkeys}));
    raise({"packet-loss", "qkey", "Datagrams were dropped for their Q_Key", "",
           "Give the sender's work requests the Q_Key of the receiving QP."},
          risen({}, {Id::qkey_violations}));
    raise({"fatal-nak", "", "Requests were refused, which ends their connection",
           "A capture would show the request, with its key and its address."},
          risen("fatal-nak",
                {Id::invalid_request_naks, Id::remote_access_naks, Id::remote_operation_naks}) +
              risen({}, {Id::access_refusals, Id::length_refusals}));
  }

  void check_congestion_control() {
    if (policy_.plan.congestion_control == CongestionControl::none) return;
    Witnesses marked = risen("missing-cnp", {Id::ce_received});
    std::erase_if(marked, [&](const Witness& each) {
      return below(each.rise.count, "missing-cnp", "min_marks") ||
             !stayed_at_zero(*each.host, Id::cnps_sent);
    });
    raise({"missing-cnp", "", "Packets arrived marked as congested, and no CNP was sent"}, marked,
          Culprit::Where::host);

    Witnesses ignored = risen("cnp-ignored", {Id::cnps_ignored});
    std::erase_if(ignored, [&](const Witness& each) {
      return below(each.rise.count, "cnp-ignored", "min_cnps") &&
             count_on(*each.host, Id::cnps_handled) != 0;
    });
    raise({"cnp-ignored", "", "CNPs arrived and were not acted on"}, ignored, Culprit::Where::host);

    const Witnesses sent = risen({}, {Id::cnps_sent});
    if (hosts_.size() < 2 || !ignored.empty() || below(sum_of(sent), "cnp-ignored", "min_cnps") ||
        !all_hosts([](const HostCounters& host) { return stayed_at_zero(host, Id::cnps_handled); }))
      return;
    raise(
        {.rule = "cnp-ignored",
         .variant = "unhandled",
         .what = "CNPs were sent, and none of these hosts acted on any",
         .caveat =
             "They were lost or ignored, unless they went to a host whose counters were not given.",
         .confidence = Confidence::medium},
        sent);
  }

  void check_pauses() {
    raise({"global-pause", "", "802.3x PAUSE frames stopped every class on a link"},
          risen("global-pause", {Id::global_pauses_sent, Id::global_pauses_received}));
    Witnesses unexpected;
    for (const HostCounters& host : hosts_) {
      const Address own = host.addresses.empty() ? Address{} : host.addresses[0];
      const std::optional<CodeSet> lossless = policy_.plan_for(own, own).lossless_priorities;
      for (std::uint8_t priority = 0; lossless && priority < priority_count; ++priority) {
        for (const Id id : {Id::pauses_sent, Id::pauses_received}) {
          const auto rise = host.total(id, priority);
          if (rise && rise->count != 0 && !lossless->contains(priority))
            unexpected.push_back({&host, *rise});
        }
      }
    }
    raise({"unexpected-pause", "", "There were pauses on a priority that the policy makes lossy"},
          unexpected);

    Witnesses paused = risen({}, {Id::pauses_received});
    std::erase_if(paused, [&](const Witness& each) {
      return below(each.rise.count, "pause-without-ecn", "min_pauses") ||
             !stayed_at_zero(*each.host, Id::cnps_handled);
    });
    const bool marks =
        !risen({}, {Id::ce_received, Id::cnps_sent, Id::cnps_handled, Id::cnps_ignored}).empty();
    if (marks || policy_.plan.congestion_control == CongestionControl::none) return;
    raise({.rule = "pause-without-ecn",
           .what = "A sender was paused again and again, with no CE mark and no CNP on any host",
           .caveat = "A capture would tell whether its packets are ECN-capable at all.",
           .confidence = Confidence::medium},
          paused);
  }

  void check_receivers() {
    const Witnesses waited = risen("receiver-not-ready", {Id::rnr_naks_received});
    const Witnesses empty = risen("receiver-not-ready", {Id::no_receive_buffer});
    const Witnesses gave_up = risen({}, {Id::rnr_retries_exhausted});
    if (gave_up.empty() &&
        below(std::max(sum_of(waited), sum_of(empty)), "receiver-not-ready", "min_events"))
      return;
    if (Finding* finding = raise(
            {"receiver-not-ready", "", "Requests arrived with no receive buffer posted for them",
             gave_up.empty() ? "" : "A sender ran out of RNR retries, which ends its connection."},
            waited + gave_up + empty))
      blame(*finding, Culprit::Where::host, empty);
  }

  void check_loss() {
    // The requests behind one that drew an RNR NAK arrive out of sequence, with nothing lost.
    Witnesses gaps = risen("packet-loss", {Id::out_of_sequence});
    std::erase_if(gaps, [](const Witness& each) {
      return count_on(*each.host, Id::no_receive_buffer) != 0 &&
             each.rise.count / 64 <= count_on(*each.host, Id::no_receive_buffer);
    });
    Witnesses naks = risen("packet-loss", {Id::sequence_naks_received, Id::implied_naks});
    std::erase_if(naks, [](const Witness& each) {
      return each.rise.id == Id::sequence_naks_received &&
             each.rise.count <= count_on(*each.host, Id::rnr_naks_received);
    });
    const bool lossy = !gaps.empty() || !naks.empty();
    Witnesses discards = risen({}, {Id::priority_discards, Id::port_discards,
                                    Id::host_buffer_discards, Id::host_congestion_discards});
    raise({"packet-loss", "discards", "A NIC dropped packets for want of buffer",
           lossy ? "" : "No RDMA counter shows a loss, so they may have been other traffic.",
           "Turn PFC on for RoCE's priority on that NIC and its switch port, and check the NIC's "
           "headroom (`mlnx_qos -i DEVICE`) and its PCIe link.",
           lossy ? Severity::off : Severity::note, Confidence::medium},
          discards);
    if (below(std::max(sum_of(gaps), sum_of(naks)), "packet-loss", "min_events")) return;
    raise({.rule = "packet-loss",
           .what = "Packets were lost or arrived out of order",
           .caveat =
               "Only a capture can tell those two apart, and say where on the path it happened.",
           .advice =
               "Read the discard and error counters of the switch ports between these hosts, and "
               "check that RoCE's class is trusted and has PFC on each (`mlnx_qos -i DEVICE`).",
           .confidence = naks.empty() ? Confidence::medium : Confidence::high},
          naks + gaps);
  }

  void check_timeouts() {
    Witnesses timeouts = risen("ack-timeout", {Id::ack_timeouts, Id::adaptive_resends});
    const bool resent =
        !timeouts.empty() ||
        !risen({}, {Id::sequence_naks_received, Id::implied_naks, Id::rnr_naks_received}).empty();
    std::erase_if(timeouts, [](const Witness& each) {
      return may_answer_naks(each, count_on(*each.host, Id::sequence_naks_received));
    });
    Witnesses unanswered = timeouts;
    std::erase_if(unanswered, [](const Witness& each) {
      return !stayed_at_zero(*each.host, Id::packets_received);
    });
    const Witnesses gave_up = risen("no-response", {Id::retries_exhausted});
    const std::string_view reach =
        "Check that the peer was running, and that the two can reach each other with the GID, the "
        "class and the packet size of the job. A capture at both ends shows which packets vanish.";
    raise({"no-response", "", "Requests were retried until their QP gave up", "", reach}, gave_up);
    if (gave_up.empty())
      raise({"no-response", "", "Requests were retried, and the port received no packet at all", "",
             reach},
            unanswered);

    const Witnesses twice = risen({}, {Id::duplicate_requests});
    if (!timeouts.empty() && !below(sum_of(timeouts), "ack-timeout", "min_events")) {
      raise_timeouts(timeouts, twice);
    }
    if (resent) return;
    const bool senders_given = hosts_.size() > 1 && all_hosts([](const HostCounters& host) {
                                 return stayed_at_zero(host, Id::ack_timeouts);
                               });
    if (senders_given) {
      raise({"capture-duplicates", "network",
             "Requests arrived twice, and none of these hosts resent any",
             "The network copied them, unless they came from a host whose counters were not given.",
             "Look for a loop, or a bond or a mirror that delivers frames twice.", Severity::note,
             Confidence::medium},
            twice);
    } else {
      raise({.rule = "ack-timeout",
             .what = "Requests arrived twice, so their sender probably resent them",
             .caveat = "The sender's counters would confirm it.",
             .confidence = Confidence::medium},
            twice);
    }
  }

  void raise_timeouts(const Witnesses& timeouts, const Witnesses& twice) {
    // rxe leaves some NAKs uncounted, but each one answers a gap that its sender counted.
    const std::uint64_t gaps = sum_of(risen({}, {Id::out_of_sequence}));
    if (gaps >= sum_of(timeouts) && std::ranges::all_of(timeouts, [&](const Witness& each) {
          return may_answer_naks(each, gaps);
        })) {
      raise({.rule = "ack-timeout",
             .what = "Senders may have resent on a timer",
             .caveat = "There were as many gaps, and rxe does not count every NAK, so each resend "
                       "may have answered one.",
             .severity = Severity::note,
             .confidence = Confidence::medium},
            timeouts);
      return;
    }
    raise({"ack-timeout", "", "Senders had to resend on a timer",
           twice.empty() ? "" : "Some of what they resent had already arrived."},
          timeouts + twice);
  }

  void check_handshakes() {
    raise({.rule = "connection-failed",
           .what = "Connections were rejected",
           .caveat = "A capture would show the reason, and whether a later attempt succeeded.",
           .confidence = Confidence::medium},
          risen("connection-failed", {Id::cm_rejects_received}));
    raise(
        {"slow-setup", "", "Handshakes had to be repeated",
         "A capture would show whether they were ever answered."},
        risen("slow-setup", {Id::cm_request_retries, Id::cm_reply_retries, Id::cm_lookup_retries}));
  }

  template <typename Test>
  bool all_hosts(Test test) const {
    return std::all_of(hosts_.begin(), hosts_.end(), test);
  }

  double threshold(std::string_view rule, std::string_view name) const {
    return threshold_under(policy_, *find_rule(rule), name);
  }
  bool below(std::uint64_t count, std::string_view rule, std::string_view name) const {
    return static_cast<double>(count) < threshold(rule, name);
  }

  /// The greatest first. If no host has any counter that `rule` asks for, it is inconclusive.
  Witnesses risen(std::string_view rule, std::initializer_list<Id> ids) {
    Witnesses found;
    bool any = false;
    for (const Id id : ids) {
      for (const HostCounters& host : hosts_) {
        std::optional<Rise> rise = host.total(id);
        any |= rise && (rise->count != 0 || !rise->at_least);
        if (rise && rise->count != 0) found.push_back({&host, std::move(*rise)});
      }
    }
    std::stable_sort(found.begin(), found.end(), [](const Witness& a, const Witness& b) {
      return a.rise.count > b.rise.count;
    });
    if (any) mark_checked(rule);
    if (!any && !rule.empty() && asked_.insert(rule).second) {
      const CounterKind& kind = kind_of(*ids.begin());
      verdicts_.inconclusive.push_back(
          {std::string{rule},
           fmt::format("The files have no usable counter for it, such as {} ({}).",
                       Counter::at(kind.id, "").name, kind.source)});
    }
    return found;
  }

  void mark_checked(std::string_view rule) {
    asked_.insert(rule);
    std::erase_if(verdicts_.inconclusive,
                  [&](const Inconclusive& each) { return each.rule == rule; });
  }

  std::optional<Address> address_of(const HostCounters& host) const {
    const std::vector<Address> addresses = host.addresses_among(names_);
    return addresses.empty() ? std::nullopt : std::optional{addresses[0]};
  }

  void blame(Finding& finding, Culprit::Where where, const Witnesses& witnesses) const {
    if (witnesses.empty()) return;
    Culprit culprit{where, {}};
    std::set<std::string> labels;
    for (const Witness& each : witnesses) {
      labels.insert(each.host->label(names_));
      const auto address = address_of(*each.host);
      if (address && std::count(culprit.hosts.begin(), culprit.hosts.end(), *address) == 0)
        culprit.hosts.push_back(*address);
    }
    finding.culprit = std::move(culprit);
    const std::string who = listed(std::vector<std::string>{labels.begin(), labels.end()});
    finding.blame = where == Culprit::Where::host
                        ? fmt::format("The NIC or software of {}, and not the network.", who)
                        : fmt::format("The link of {}, or a port at one of its ends.", who);
  }

  /// Counters have no times, so all that links a cause to a symptom is a host in common.
  void link_causes_of(CounterSign& sign) const {
    for (const CounterSign& earlier : verdicts_.signs) {
      const std::vector<std::string_view>& symptoms = find_rule(earlier.finding.rule)->explains;
      if (earlier.finding.severity < Severity::warning ||
          std::count(symptoms.begin(), symptoms.end(), sign.finding.rule) == 0)
        continue;
      std::set<const HostCounters*> suspects;
      for (const Witness& each : earlier.witnesses) suspects.insert(each.host);
      if (std::ranges::any_of(sign.witnesses,
                              [&](const Witness& each) { return suspects.contains(each.host); }))
        sign.finding.caused_by.push_back(earlier.finding.id);
    }
  }

  /// Null if there is no witness, or the rule is off. The finding lasts until the next call.
  Finding* raise(const Meaning& meaning, const Witnesses& witnesses,
                 std::optional<Culprit::Where> where = {}) {
    const Rule& rule = *find_rule(meaning.rule);
    if (witnesses.empty() || severity_under(policy_, rule) == Severity::off) return nullptr;
    mark_checked(rule.id);
    CounterSign sign{.witnesses = witnesses};
    Finding& finding = sign.finding;
    finding.id = static_cast<std::uint32_t>(verdicts_.signs.size());
    finding.rule = rule.id;
    finding.variant = meaning.variant;
    finding.severity = severity_under(policy_, rule, meaning.severity);
    finding.confidence = meaning.confidence;
    finding.advice = meaning.advice.empty() ? rule.advice : meaning.advice;
    finding.summary = fmt::format("{}: {}.{}{}", meaning.what, rises_text(witnesses, names_),
                                  meaning.caveat.empty() ? "" : " ", meaning.caveat);
    std::set<const HostCounters*> named;
    std::vector<std::string> labels;
    for (const Witness& each : witnesses) {
      const std::optional<Address> address = address_of(*each.host);
      if (named.insert(each.host).second) {
        labels.push_back(each.host->label(names_));
        if (address) finding.hosts.push_back(*address);
      }
      if (finding.counters.size() == most_counters_named) continue;
      Counter counter = Counter::at(each.rise.id, each.host->label(names_), each.rise.priority);
      if (counter.name.empty()) counter.name = each.rise.name;
      counter.address = address;
      counter.check = CounterCheck{each.rise.count, true, each.rise.at_least, each.rise.name};
      finding.counters.push_back(std::move(counter));
    }
    finding.subject = listed(labels, 3);
    finding.evidence = {{"basis", "counters"}, {"hosts", labels.size()}};
    finding.blame =
        "Counters show who suffered, and not who is at fault. A capture on these hosts may.";
    if (where) blame(finding, *where, witnesses);
    assign_keys({&finding, 1});
    link_causes_of(sign);
    return &verdicts_.signs.emplace_back(std::move(sign)).finding;
  }

  std::span<const HostCounters> hosts_;
  const Policy& policy_;
  const HostNames& names_;
  CounterVerdicts verdicts_;
  /// The rules that have a counter, or have been called inconclusive.
  std::set<std::string_view> asked_;
};

}  // namespace

CounterVerdicts judge_counters(std::span<const HostCounters> hosts, const Policy& policy,
                               const HostNames& names) {
  return CounterJudge{hosts, policy, names}.judge();
}

std::string amount_text(const Rise& rise) {
  const bool is_time = rise.id == Id::pause_time_sent || rise.id == Id::pause_time_received;
  const auto time =
      static_cast<Nanos>(std::min<std::uint64_t>(rise.count, latest_time / microsecond));
  return (rise.at_least ? "at least " : "") +
         (is_time && time != 0 ? human_duration(time * microsecond) : grouped(rise.count));
}

std::string rises_text(std::span<const Witness> witnesses, const HostNames& names) {
  std::vector<std::string> parts;
  parts.reserve(witnesses.size());
  for (const Witness& each : witnesses) {
    const std::vector<std::string>& devices = each.rise.devices;
    parts.push_back(fmt::format(
        "{}{} by {} on {}{}", each.rise.name, parts.empty() ? " rose" : "", amount_text(each.rise),
        devices.empty() ? "" : listed(devices, 3) + " of ", each.host->label(names)));
  }
  return listed(parts);
}

}  // namespace rdmascope::evidence
