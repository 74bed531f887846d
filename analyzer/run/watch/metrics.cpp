#include "run/watch/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <string_view>
#include <utility>

#include "model/counted/multipath_facts.h"
#include "model/counted/trim_facts.h"
#include "rules/rule.h"
#include "rules/switch_reports.h"
#include "version.h"

namespace rdmascope::watch {
namespace {

constexpr std::size_t most_incident_series = 256;

struct MetricName {
  std::string_view name;
  std::string_view help;
};

enum PairCounter : std::uint8_t {
  pair_packets,
  pair_bytes,
  pair_resends,
  pair_naks,
  pair_marks,
  pair_cnps,
  pair_lost_seconds
};

constexpr MetricName pair_metrics[] = {
    {"packets_total", "RDMA packets from src to dst."},
    {"bytes_total", "Bytes of those packets on the wire."},
    {"retransmitted_packets_total",
     "Packets sent again on the streams of requests from src to dst."},
    {"sequence_naks_total", "Sequence NAKs that src sent to dst."},
    {"ce_packets_total", "Packets from src to dst that were marked as congested."},
    {"cnps_total", "CNPs that src sent to dst."},
    {"lost_seconds_total",
     "Time that the streams from src to dst lost to NAKs, timeouts and unready receivers."}};

constexpr MetricName pauser_metrics[] = {
    {"pause_requests_total", "PFC or PAUSE frames with which the sender asked for a pause."},
    {"paused_seconds_total", "Time for which the sender paused its link."}};

enum CountedMetric : std::uint8_t {
  estimated_packets,
  estimated_bytes,
  estimated_marks,
  reported_drops,
  counted_trims,
  multipath_bytes,
  multipath_resends
};

constexpr MetricName counted_metrics[] = {
    {"estimated_packets_total", "RDMA packets from src to dst, scaled from sFlow samples."},
    {"estimated_bytes_total", "Bytes of those packets."},
    {"estimated_ce_packets_total", "Those of them that were marked as congested."},
    {"switch_drops_total", "RDMA packets that a switch says it dropped."},
    {"trimmed_packets_total", "Packets from src to dst that a switch trimmed."},
    {"multipath_bytes_total", "Bytes of MRC and Ultra Ethernet data from src to dst."},
    {"multipath_retransmitted_packets_total", "Packets of that data that were sent again."}};

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char each : value) {
    if (each == '\\' || each == '"' || each == '\n') text += '\\';
    text += each == '\n' ? 'n' : each;
  }
  return text + '"';
}

/// Writes the heading of a metric, and then its samples.
class Family {
 public:
  Family(std::string& out, MetricName metric) : out_{out}, name_{metric.name} {
    out_ += fmt::format("# HELP rdmascope_{0} {1}\n# TYPE rdmascope_{0} {2}\n", name_, metric.help,
                        name_.ends_with("_total") ? "counter" : "gauge");
  }

  template <typename Number>
  void add(Number value, const std::string& labels = {}) {
    out_ += fmt::format("rdmascope_{}{} {}\n", name_, labels.empty() ? "" : "{" + labels + "}",
                        static_cast<double>(value));
  }

 private:
  std::string& out_;
  std::string_view name_;
};

/// The counters of a series, or those of "other" if it is new and there is no room.
template <typename Map>
auto& counters_of(Map& series, const typename Map::key_type& key, std::size_t most) {
  if (const auto found = series.find(key); found != series.end()) return found->second.so_far;
  typename Map::key_type other{};
  std::get<0>(other) = true;
  return series[series.size() < most ? key : other].so_far;
}

template <typename Map>
void show_the_most(Map& series) {
  for (auto& [key, counters] : series) {
    for (std::size_t i = 0; i < counters.shown.size(); ++i) {
      counters.shown[i] = std::max(
          counters.shown[i], counters.earlier_windows[i] + std::exchange(counters.so_far[i], 0));
    }
  }
}

void write_own_state(const Status& status, const Tallies& tallies, std::string& out) {
  Family{out, {"build_info", "Always 1."}}.add(1, label("version", version));
  Family{out, {"frames_total", "Frames read."}}.add(status.frames);
  Family{out, {"capture_drops_known", "1 if the source tells how many frames it dropped."}}.add(
      status.dropped.has_value());
  if (status.dropped) {
    Family{out,
           {"capture_dropped_frames_total", "Frames that the capture lost, and not the network."}}
        .add(*status.dropped);
  }
  if (status.link_up)
    Family{out, {"capture_link_up", "0 while the device is down or gone."}}.add(*status.link_up);
  Family{out, {"clock_steps_total", "Steps of the clock that stamps the frames."}}.add(
      status.clock_steps);
  if (status.ring_bytes)
    Family{out, {"ring_bytes", "Memory that recent packets take."}}.add(*status.ring_bytes);
  Family saves{out, {"saves_total", "Captures saved, or not."}};
  saves.add(tallies.saves.load(), label("result", "saved"));
  saves.add(tallies.failed_saves.load(), label("result", "failed"));
  Family{out, {"lost_events_total", "Events that could not be written."}}.add(
      tallies.lost_events.load());
  Family hooks{out, {"hook_runs_total", "Events for the --on-finding program, by outcome."}};
  hooks.add(tallies.hooks_succeeded.load(), label("result", "succeeded"));
  hooks.add(tallies.hooks_failed.load(), label("result", "failed"));
  hooks.add(tallies.hooks_timed_out.load(), label("result", "timed_out"));
  hooks.add(tallies.hooks_skipped.load(), label("result", "skipped"));
}

}  // namespace

void Metrics::update(const Facts& facts) {
  const std::scoped_lock lock{mutex_};
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo == Cargo::other || traffic.packets == 0) continue;
    auto& counters = counters_of(
        values_.pairs, {false, traffic.src, traffic.dst, traffic.priority.value}, most_series_);
    counters[pair_packets] += static_cast<double>(traffic.packets);
    counters[pair_bytes] += static_cast<double>(traffic.bytes);
    counters[pair_naks] += static_cast<double>(traffic.sequence_naks);
    counters[pair_marks] += static_cast<double>(traffic.marked);
    if (traffic.cargo == Cargo::cnp) counters[pair_cnps] += static_cast<double>(traffic.packets);
  }
  for (const Stream& stream : facts.streams) {
    if (stream.retransmitted_packets == 0 && stream.time_spent.lost() == 0) continue;
    const unsigned priorities = facts.fabric.priorities_of(stream.id);
    const auto priority =
        static_cast<std::uint8_t>(priorities != 0 ? std::countr_zero(priorities) : 0);
    auto& counters =
        counters_of(values_.pairs, {false, stream.src, stream.dst, priority}, most_series_);
    counters[pair_resends] += static_cast<double>(stream.retransmitted_packets);
    counters[pair_lost_seconds] += to_seconds(stream.time_spent.lost());
  }
  for (const Pauses& pauses : facts.fabric.pauses) {
    auto& counters =
        counters_of(values_.pausers, {false, pauses.sender, pauses.priority}, most_series_);
    counters[0] += static_cast<double>(pauses.requests.count);
    counters[1] += to_seconds(pauses.paused);
  }
  show_the_most(values_.pairs);
  show_the_most(values_.pausers);
  add_counted(facts);
}

void Metrics::add_counted(const Facts& facts) {
  const auto add = [&](CountedMetric metric, const std::string& labels, std::uint64_t count) {
    counters_of(values_.counted[metric], {false, labels}, most_series_)[0] +=
        static_cast<double>(count);
  };
  const auto labels_of = [](const HostPair& hosts) {
    return label("src", hosts.first.text()) + "," + label("dst", hosts.second.text());
  };
  if (const auto* sflow = facts.find<SflowFacts>()) {
    for (const auto& [hosts, estimate] : sflow->pairs) {
      const std::string labels = labels_of(hosts);
      add(estimated_packets, labels, estimate.packets);
      add(estimated_bytes, labels, estimate.bytes);
      add(estimated_marks, labels, estimate.marked);
    }
    for (const auto& [site, drops] : sflow->drops) {
      add(reported_drops,
          fmt::format("{},{},{}", label("switch", site.port.agent.text()),
                      label("port", std::to_string(site.port.index)),
                      label("reason", drop_reason_text(site.reason))),
          drops.packets);
    }
  }
  if (const auto* trims = facts.find<TrimFacts>()) {
    for (const auto& [hosts, each] : trims->pairs)
      add(counted_trims, labels_of(hosts), std::max(each.seen.count, each.nacks.count));
  }
  if (const auto* multipath = facts.find<MultipathFacts>()) {
    for (const auto& [key, traffic] : multipath->pairs) {
      if (traffic.data.packets == 0) continue;
      add(multipath_bytes, labels_of(key.first), traffic.data.bytes);
      add(multipath_resends, labels_of(key.first), traffic.resent);
    }
  }
  for (auto& series : values_.counted) show_the_most(series);
}

void Metrics::write_counted(const Values& values, std::string& out) {
  static_assert(std::size(counted_metrics) == counted_metric_count);
  for (std::size_t metric = 0; metric < counted_metric_count; ++metric) {
    Family family{out, counted_metrics[metric]};
    for (const auto& [key, counters] : values.counted[metric]) {
      const auto& [other, labels] = key;
      const std::string rest = label(metric == reported_drops ? "switch" : "src", "other");
      family.add(counters.shown[0], other ? rest : labels);
    }
  }
}

void Metrics::end_window() {
  const std::scoped_lock lock{mutex_};
  for (auto& [key, counters] : values_.pairs) counters.earlier_windows = counters.shown;
  for (auto& [key, counters] : values_.pausers) counters.earlier_windows = counters.shown;
  for (auto& series : values_.counted) {
    for (auto& [key, counters] : series) counters.earlier_windows = counters.shown;
  }
}

void Metrics::update(const Incidents& incidents) {
  const std::scoped_lock lock{mutex_};
  values_.raised = incidents.raised();
  values_.open.clear();
  for (const auto& [key, incident] : incidents.all()) {
    if (!incident.open) continue;
    std::string culprit;
    if (const std::optional<Culprit>& named = incident.finding.culprit) {
      for (const Address& host : named->hosts)
        culprit += (culprit.empty() ? "" : ",") + host.text();
    }
    values_.open.push_back({key, incident.finding.rule, incident.worst, std::move(culprit)});
  }
}

void Metrics::update(const Status& status) {
  const std::scoped_lock lock{mutex_};
  values_.status = status;
}

void Metrics::write_traffic(const Values& values, std::string& out) {
  std::vector<std::string> labels;
  labels.reserve(values.pairs.size());
  for (const auto& entry : values.pairs) {
    const auto& [other, src, dst, priority] = entry.first;
    labels.push_back(fmt::format("{},{},{}", label("src", other ? "other" : src.text()),
                                 label("dst", other ? "other" : dst.text()),
                                 label("priority", other ? "other" : std::to_string(priority))));
  }
  for (std::size_t counter = 0; counter < pair_counter_count; ++counter) {
    Family family{out, pair_metrics[counter]};
    auto its_labels = labels.begin();
    for (const auto& entry : values.pairs) family.add(entry.second.shown[counter], *its_labels++);
  }
  for (std::size_t counter = 0; counter < std::size(pauser_metrics); ++counter) {
    Family family{out, pauser_metrics[counter]};
    for (const auto& entry : values.pausers) {
      const auto& [other, sender, priority] = entry.first;
      const std::string number = priority == all_priorities ? "all" : std::to_string(priority);
      family.add(entry.second.shown[counter], label("sender", other ? "other" : mac_text(sender)) +
                                                  "," +
                                                  label("priority", other ? "other" : number));
    }
  }
}

void Metrics::write_incidents(const Values& values, std::string& out) {
  Family open{out, {"open_incidents", "Incidents that were raised and are not yet cleared."}};
  open.add(values.status.open_errors, label("severity", severity_name(Severity::error)));
  open.add(values.status.open_warnings, label("severity", severity_name(Severity::warning)));
  Family each{out, {"incident", "1 for each open incident, with the worst severity that it had."}};
  std::size_t room = most_incident_series;
  for (const Severity severity : {Severity::error, Severity::warning}) {
    for (const OpenIncident& incident : values.open) {
      if (incident.severity != severity || room == 0) continue;
      --room;
      each.add(1, fmt::format("{},{},{},{}", label("rule", incident.rule),
                              label("severity", severity_name(severity)),
                              label("key", incident.key), label("culprit", incident.culprit)));
    }
  }
  // A counter that begins at 1 shows no increase, so every rule has one from the start.
  Family raised{out, {"incidents_raised_total", "Incidents raised."}};
  for (const Rule* rule : all_rules()) {
    const auto found = values.raised.find(rule->id);
    raised.add(found != values.raised.end() ? found->second : 0, label("rule", rule->id));
  }
}

std::string Metrics::text(const Tallies& tallies) const {
  std::unique_lock lock{mutex_};
  const Values values = values_;
  lock.unlock();
  std::string out;
  write_own_state(values.status, tallies, out);
  write_incidents(values, out);
  write_traffic(values, out);
  write_counted(values, out);
  return out;
}

}  // namespace rdmascope::watch
