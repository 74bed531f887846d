#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/storage/status.h"
#include "analysis/storage/storage_facts.h"
#include "base/text.h"
#include "report/sections/sections.h"
#include "report/storage/latency_chart.h"

namespace rdmascope {
namespace storage {
namespace {

constexpr std::size_t most_pairs_by_operation = 200;

/// Like commands of all sizes, by the name of their operation.
std::map<std::string_view, LikeCommands> by_operation(const PairFacts& pair) {
  std::map<std::string_view, LikeCommands> all;
  for (const LikeCommands& like : pair.like_commands) {
    LikeCommands& sum = all[like.operation->name];
    sum.completed += like.completed;
    sum.failed += like.failed;
    sum.bytes += like.bytes;
    sum.latencies.add(like.latencies);
    sum.time.add(like.time);
  }
  return all;
}

Json seconds_if(bool known, Nanos time) { return known ? Json(to_seconds(time)) : Json(); }

void add_times(const LatencyBins& latencies, const TimeSplit& time, Json& json) {
  const bool timed = latencies.count() != 0;
  json["timed"] = latencies.count();
  json["latency_median_s"] = seconds_if(timed, latencies.percentile(0.5));
  json["latency_p90_s"] = seconds_if(timed, latencies.percentile(0.9));
  json["latency_p99_s"] = seconds_if(timed, latencies.percentile(0.99));
  json["latency_max_s"] = seconds_if(timed, latencies.most());
  json["network_s"] = to_seconds(time.network);
  json["target_s"] = to_seconds(time.target);
  json["initiator_s"] = to_seconds(time.initiator);
  json["loss_s"] = to_seconds(time.loss);
  json["rnr_s"] = to_seconds(time.rnr);
}

/// By Little's law, from the commands' latencies.
double mean_queue_depth(const PairFacts& pair) {
  const Nanos span = std::max(pair.span.duration(), pair.latencies().most());
  return span > 0 ? to_seconds(pair.time().total()) / to_seconds(span) : 0;
}

Json pair_json(const PairKey& key, const PairFacts& pair) {
  Json json = Json::object();
  json["protocol"] = protocol_keys[static_cast<int>(key.protocol)];
  json["initiator"] = key.initiator.text();
  json["target"] = key.target.text();
  json["queues"] = pair.queues;
  json["commands"] = pair.completed;
  json["failed"] = pair.failed;
  json["failed_routinely"] = pair.failed_routinely;
  json["unanswered"] = pair.unanswered;
  json["open"] = pair.open;
  json["unknown"] = pair.unknown;
  json["stray_completions"] = pair.stray_completions;
  add_times(pair.latencies(), pair.time(), json);
  json["target_round_trip_s"] = seconds_if(pair.to_target.count != 0, pair.to_target.mean());
  json["initiator_round_trip_s"] =
      seconds_if(pair.to_initiator.count != 0, pair.to_initiator.mean());
  json["queue_depth_mean"] = mean_queue_depth(pair);
  json["queue_depth_max"] = pair.deepest_queue;
  json["credits"] = pair.credits != 0 ? Json(pair.credits) : Json();
  json["out_of_credits_s"] = seconds_if(pair.credits != 0, pair.out_of_credits);
  json["operations"] = Json::array();
  for (const auto& [name, like] : by_operation(pair)) {
    Json& entry = json["operations"].emplace_back();
    entry["operation"] = name;
    entry["commands"] = like.completed;
    entry["failed"] = like.failed;
    entry["bytes"] = like.bytes;
    add_times(like.latencies, like.time, entry);
  }
  json["errors"] = Json::array();
  for (const Failures& failures : pair.failures) {
    const Command& first = failures.first;
    Json& entry = json["errors"].emplace_back();
    entry["operation"] = first.operation->name;
    entry["status"] = status_text(first);
    entry["status_code"] = first.status;
    entry["commands"] = failures.count;
    entry["routine"] = is_routine(key.protocol, *first.operation, first.status);
    entry["first_frame"] = first.span.first.frame;
  }
  return json;
}

/// The median, the 99th percentile, the longest, and each party's share.
void add_time_cells(const LatencyBins& latencies, const TimeSplit& time,
                    std::vector<std::string>& row) {
  const bool timed = latencies.count() != 0;
  for (const double share : {0.5, 0.99, 1.0})
    row.push_back(timed ? human_duration(latencies.percentile(share)) : "-");
  for (const Nanos part : {time.target, time.network, time.initiator})
    row.push_back(time.total() > 0 ? percent(to_seconds(part), to_seconds(time.total())) : "-");
}

/// Holds the storage tables while their rows are added.
class StorageTables {
 public:
  explicit StorageTables(const HostNames& names) : names_{names} {}

  void add(const PairKey& key, const PairFacts& pair) {
    const std::string hosts =
        fmt::format("{} → {}", names_.label(key.initiator), names_.label(key.target));
    const std::string protocol{protocol_titles[static_cast<int>(key.protocol)]};
    std::vector<std::string> row{hosts, protocol, grouped(pair.completed), grouped(pair.failed)};
    add_time_cells(pair.latencies(), pair.time(), row);
    row.erase(row.begin() + 5);
    overall_.rows.push_back(std::move(row));
    overall_.subjects.push_back(
        {.hosts = {key.initiator, key.target}, .chart = latency_chart_name});

    const auto trip = [](const Durations& trips) {
      return trips.count != 0 ? human_duration(trips.mean()) : "-";
    };
    queues_.rows.push_back(
        {hosts, protocol, grouped(pair.queues), fmt::format("{:.2f}", mean_queue_depth(pair)),
         grouped(pair.deepest_queue), pair.credits != 0 ? grouped(pair.credits) : "-",
         pair.credits != 0 ? human_duration(pair.out_of_credits) : "-", grouped(pair.unanswered),
         grouped(pair.unknown), trip(pair.to_target), trip(pair.to_initiator)});
    if (overall_.rows.size() > most_pairs_by_operation) return;
    for (const auto& [name, like] : by_operation(pair)) {
      row = {hosts, std::string{name}, grouped(like.completed), grouped(like.failed),
             human_bytes(static_cast<double>(like.bytes))};
      add_time_cells(like.latencies, like.time, row);
      operations_.rows.push_back(std::move(row));
    }
    for (const Failures& failures : pair.failures) {
      const Command& first = failures.first;
      errors_.rows.push_back(
          {hosts, std::string{first.operation->name}, status_text(first), grouped(failures.count),
           is_routine(key.protocol, *first.operation, first.status) ? "yes" : "no",
           std::to_string(first.span.first.frame)});
    }
  }

  void move_to(CaptureReport& report) {
    for (Table* table : {&overall_, &operations_, &queues_, &errors_}) {
      if (!table->rows.empty()) report.tables.push_back(std::move(*table));
    }
  }

 private:
  const HostNames& names_;
  Table overall_{.title = "Storage commands, and who held them",
                 .columns = {"Initiator → target", "Protocol", "Commands", "Failed", "Median",
                             "Longest", "Target", "Network", "Initiator"},
                 .essential = true};
  Table operations_{.title = "Storage operations",
                    .columns = {"Initiator → target", "Operation", "Commands", "Failed", "Data",
                                "Median", "99%", "Longest", "Target", "Network", "Initiator"}};
  Table queues_{.title = "Storage queues",
                .columns = {"Initiator → target", "Protocol", "Queues", "Mean depth", "Deepest",
                            "Credits", "Out of credits", "Unanswered", "Unknown",
                            "Round trip to target", "To initiator"}};
  Table errors_{.title = "Storage errors",
                .columns = {"Initiator → target", "Operation", "Status", "Commands", "Routine",
                            "First frame"}};
};

std::string commands_line(const StorageFacts& storage, Protocol protocol) {
  PairFacts sum;
  for (const auto& [key, pair] : storage.pairs) {
    if (key.protocol != protocol) continue;
    sum.queues += pair.queues;
    sum.completed += pair.completed;
    sum.failed += pair.failed;
    sum.failed_routinely += pair.failed_routinely;
    sum.unanswered += pair.unanswered;
    sum.unknown += pair.unknown;
  }
  if (sum.queues == 0) return {};
  std::string line =
      fmt::format("{} on {}: {} completed", protocol_titles[static_cast<int>(protocol)],
                  counted(sum.queues, "connection"), counted(sum.completed, "command"));
  if (sum.failed != 0) {
    line += fmt::format(", {} with {}", grouped(sum.failed),
                        sum.failed == sum.failed_routinely ? "a routine error" : "an error");
    if (sum.failed_routinely != 0 && sum.failed_routinely != sum.failed)
      line += fmt::format(" ({} of them routine)", grouped(sum.failed_routinely));
  }
  if (sum.unanswered != 0) line += fmt::format("; {} unanswered", grouped(sum.unanswered));
  if (sum.unknown != 0)
    line += fmt::format("; the end of {} is not in the capture", grouped(sum.unknown));
  return line + '.';
}

void name_other_protocols(const StorageFacts& storage, CaptureReport& report) {
  std::map<OtherProtocol, std::vector<std::string>> pairs;
  for (const auto& [protocol, hosts] : storage.other_protocols) {
    Json& entry = report.details["other_storage"].emplace_back();
    entry["protocol"] = other_protocol_keys[static_cast<int>(protocol)];
    entry["hosts"] = Json::array({hosts.first.text(), hosts.second.text()});
    pairs[protocol].push_back(
        fmt::format("{} ↔ {}", report.names.label(hosts.first), report.names.label(hosts.second)));
  }
  for (const auto& [protocol, hosts] : pairs) {
    report.overview.push_back(
        fmt::format("{} runs on {}. Its transport is checked, but its commands are not followed.",
                    other_protocol_titles[static_cast<int>(protocol)], listed(hosts, 3)));
  }
}

}  // namespace
}  // namespace storage

std::string storage_all_clear(const Facts& facts) {
  const auto* all = facts.find<storage::StorageFacts>();
  if (all == nullptr) return {};
  storage::LatencyBins latencies;
  std::uint64_t unanswered = 0;
  for (const auto& [key, pair] : all->pairs) {
    latencies.add(pair.latencies());
    unanswered += pair.unanswered;
  }
  std::string text;
  if (latencies.count() != 0) {
    text = fmt::format(" Storage commands took {} (median), and at most {}.",
                       human_duration(latencies.percentile(0.5)), human_duration(latencies.most()));
  }
  if (unanswered != 0) {
    text += fmt::format(" {} still unanswered when the capture or the connection ended.",
                        counted(unanswered, "command was", "commands were"));
  }
  return text;
}

void add_storage_section(const Facts& facts, CaptureReport& report) {
  const auto* all = facts.find<storage::StorageFacts>();
  if (all == nullptr) return;
  for (const storage::Protocol protocol : {storage::Protocol::nvme, storage::Protocol::nfs}) {
    if (std::string line = storage::commands_line(*all, protocol); !line.empty())
      report.overview.push_back(std::move(line));
  }
  storage::name_other_protocols(*all, report);

  std::vector<storage::RankedPair> ranked;
  ranked.reserve(all->pairs.size());
  for (const auto& [key, pair] : all->pairs) {
    report.details["storage"].push_back(storage::pair_json(key, pair));
    ranked.push_back({&key, &pair, pair.latencies().most()});
  }
  std::ranges::stable_sort(ranked, std::greater{}, &storage::RankedPair::longest);
  storage::StorageTables tables{report.names};
  for (const storage::RankedPair& each : ranked) tables.add(*each.key, *each.pair);
  tables.move_to(report);
  storage::add_latency_chart(ranked, report);
}

}  // namespace rdmascope
