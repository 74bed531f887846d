#include "report/evidence/evidence_sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/evidence/queue_pairs.h"
#include "base/text.h"
#include "rules/evidence/counter_checks.h"

namespace rdmascope::evidence {
namespace {

std::string ids_text(const std::vector<StreamId>& ids) {
  std::vector<std::string> texts;
  texts.reserve(ids.size());
  for (const StreamId id : ids) texts.push_back(std::to_string(id));
  return listed(texts);
}

void add_qp_section(const Evidence& evidence, CaptureReport& report) {
  QpOwners owners = find_qp_owners(evidence, report.names, report.streams);
  if (!owners.settled.empty()) {
    report.overview.push_back(fmt::format(
        "The hosts' lists of QPs give the source QP of {} that the capture could not pair.",
        counted(owners.settled.size(), "stream")));
  }
  if (!owners.disputed.empty()) {
    report.overview.push_back(fmt::format(
        "The hosts' lists of QPs pair {} otherwise than the capture does ({}), so they may be from "
        "another run.",
        counted(owners.disputed.size(), "stream"), ids_text(owners.disputed)));
  }
  if (owners.qps.empty()) return;
  std::set<StreamId> faulty;
  for (const Finding& finding : report.findings) {
    if (finding.severity >= Severity::warning)
      faulty.insert(finding.streams.begin(), finding.streams.end());
  }
  Table table{"QPs and their processes",
              {"Host", "QP", "Peer QP", "State", "PID", "Process", "Rank", "Streams"}};
  std::vector<std::vector<std::string>> sound;
  Json& list = report.details["queue_pairs"] = Json::array();
  for (const OwnedQp& qp : owners.qps) {
    list.push_back({{"address", qp.address.text()},
                    {"host", json_or_null(qp.host)},
                    {"qp", qp.qp},
                    {"remote_qp", json_or_null(qp.remote_qp)},
                    {"state", json_or_null(qp.state)},
                    {"pid", json_or_null(qp.pid)},
                    {"process", json_or_null(qp.process)},
                    {"rank", json_or_null(qp.rank)},
                    {"streams", qp.streams}});
    const bool suffers =
        std::ranges::any_of(qp.streams, [&](StreamId id) { return faulty.contains(id); });
    table.essential |= suffers;
    (suffers ? table.rows : sound)
        .push_back({report.names.label(qp.address), fmt::format("{:#08x}", qp.qp),
                    qp.remote_qp ? fmt::format("{:#08x}", *qp.remote_qp) : "", qp.state,
                    qp.pid ? std::to_string(*qp.pid) : "", qp.process,
                    qp.rank ? std::to_string(*qp.rank) : "", ids_text(qp.streams)});
  }
  table.rows.insert(table.rows.end(), sound.begin(), sound.end());
  drop_empty_columns(table);
  report.tables.push_back(std::move(table));
}

void note_hosts_apart(std::span<const HostCounters> hosts, CaptureReport& report) {
  std::vector<std::string> nameless;
  std::vector<std::string> untimely;
  for (const HostCounters& host : hosts) {
    // A switch has counters, and no address in the capture.
    const bool is_switch = std::ranges::any_of(host.rises, [](const Rise& rise) {
      return rise.id == CounterId::watchdog_storms || rise.name.starts_with("Port ");
    });
    if (host.addresses_among(report.names).empty() && !is_switch) nameless.push_back(host.host);
    if (misses_span(host, report.span)) untimely.push_back(host.label(report.names));
  }
  if (!nameless.empty()) {
    report.overview.push_back(fmt::format(
        "No address is known for {}, so those counters are not set against the findings. Give the "
        "address in place of the name, or name it in the policy.",
        listed(nameless)));
  }
  if (!untimely.empty()) {
    report.overview.push_back(fmt::format(
        "By their clocks, the counters of {} were not read around the time of the capture, so they "
        "neither confirm nor contradict it.",
        listed(untimely)));
  }
}

void note_agreement(CaptureReport& report) {
  std::vector<std::string> confirmed;
  std::vector<std::string> contradicted;
  for (const Finding& finding : report.findings) {
    const auto says = [&](bool agrees) {
      return std::ranges::any_of(finding.counters, [&](const Counter& counter) {
        return counter.check && counter.check->agrees == agrees;
      });
    };
    if (!says(true) && !says(false)) continue;
    (says(false) ? contradicted : confirmed)
        .push_back(fmt::format("{} (finding {})", finding.rule, finding.id));
  }
  if (!confirmed.empty())
    report.overview.push_back(fmt::format("The counters bear out {}.", listed(confirmed)));
  if (!contradicted.empty()) {
    report.overview.push_back(fmt::format(
        "A counter that should have risen with {} did not. Check that the files are of the right "
        "device and were read before and after this capture.",
        listed(contradicted)));
  }
}

void add_counter_section(const Evidence& evidence, const Policy& policy, CaptureReport& report) {
  check_named_counters(evidence.hosts, report);
  note_agreement(report);
  note_hosts_apart(evidence.hosts, report);
  Json list = Json::array();
  for (const UnseenTrouble& trouble : unseen_trouble(evidence.hosts, policy, report)) {
    const std::string sentence = fmt::format(
        "Counters show trouble that the capture did not see ({}): {}{}. It happened at another "
        "time, on other traffic, or beyond the capture point.",
        trouble.rule, rises_text(trouble.witnesses, report.names),
        trouble.captured ? fmt::format(", against {} in the capture", grouped(*trouble.captured))
                         : "");
    std::vector<std::string> hosts;
    for (const Witness& witness : trouble.witnesses) {
      if (std::count(hosts.begin(), hosts.end(), witness.host->host) == 0)
        hosts.push_back(witness.host->host);
    }
    list.push_back({{"rule", trouble.rule}, {"hosts", hosts}, {"summary", sentence}});
    leave_unproven(sentence, report);
  }
  report.details["unseen_trouble"] = std::move(list);
  add_host_counters(evidence.hosts, false, report);
}

}  // namespace

void drop_empty_columns(Table& table) {
  for (std::size_t column = table.columns.size(); column-- > 0;) {
    if (std::ranges::any_of(table.rows, [&](const auto& row) { return !row[column].empty(); }))
      continue;
    const auto at = static_cast<std::ptrdiff_t>(column);
    table.columns.erase(table.columns.begin() + at);
    for (std::vector<std::string>& row : table.rows) row.erase(row.begin() + at);
  }
}

void leave_unproven(std::string reason, CaptureReport& report) {
  // The reasons are shown only under a verdict that has no fault.
  if (report.health() == Health::faulty) report.overview.push_back(reason);
  const auto place =
      std::ranges::find(report.health_reasons, Health::held_up, &HealthReason::health);
  report.health_reasons.insert(place, {Health::unproven, std::move(reason)});
  report.all_clear.clear();
}

void add_evidence(const Evidence& evidence, const Policy& policy, CaptureReport& report) {
  // The lists of QPs come first, since a log's QP may be one that only they pair.
  add_qp_section(evidence, report);
  if (!policy.selection.hosts.empty() || !policy.selection.qps.empty()) {
    report.overview.emplace_back(
        "The logs and counters are set only against those streams and findings, so below, \"the "
        "capture\" means that part of it.");
  }
  if (evidence.has_logs) add_log_section(evidence.logs, report);
  if (evidence.has_counters) add_counter_section(evidence, policy, report);
  for (const std::string& error : evidence.errors)
    report.overview.push_back("Not used: " + error + ".");
  if (!evidence.errors.empty()) report.details["evidence_errors"] = evidence.errors;
}

}  // namespace rdmascope::evidence
