#include "report/hosts/host_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "report/json/json_report.h"
#include "report/story.h"

namespace rdmascope {
namespace {

constexpr std::pair<const char*, std::uint64_t OneWayTraffic::*> one_way_counts[] = {
    {"packets", &OneWayTraffic::packets},
    {"bytes", &OneWayTraffic::bytes},
    {"ce_packets", &OneWayTraffic::marked_packets},
    {"cnps", &OneWayTraffic::cnps}};
constexpr std::pair<const char*, std::uint64_t RequesterWaits::*> requester_counts[] = {
    {"streams", &RequesterWaits::streams},
    {"retransmitted_packets", &RequesterWaits::retransmitted_packets},
    {"naks", &RequesterWaits::naks}};
constexpr std::pair<const char*, Nanos RequesterWaits::*> requester_times[] = {
    {"nak_recovery_s", &RequesterWaits::nak_recovery},
    {"timeout_s", &RequesterWaits::timeout},
    {"rnr_wait_s", &RequesterWaits::rnr_wait},
    {"paused_s", &RequesterWaits::paused}};
constexpr std::pair<const char*, Moment Span::*> span_ends[] = {{"first", &Span::first},
                                                                {"last", &Span::last}};

/// `way` is "sent" or "received".
void put_one_way(Json& row, std::string_view way, const OneWayTraffic& traffic, Nanos start) {
  for (const auto& [key, count] : one_way_counts)
    row[fmt::format("{}_{}", way, key)] = traffic.*count;
  row[fmt::format("{}_bps", way)] = std::round(traffic.rate());
  for (const auto& [end, member] : span_ends) {
    const Moment moment = traffic.span.*member;
    row[fmt::format("{}_{}_frame", end, way)] = moment.frame;
    row[fmt::format("{}_{}_time_s", end, way)] =
        moment.frame == 0 ? Json{} : Json(to_seconds(moment.time - start));
  }
}

OneWayTraffic read_one_way(const JsonPlace& row, std::string_view way, Nanos start) {
  OneWayTraffic traffic;
  for (const auto& [key, count] : one_way_counts)
    traffic.*count = row[fmt::format("{}_{}", way, key)].number<std::uint64_t>();
  for (const auto& [end, member] : span_ends) {
    const Nanos offset = row[fmt::format("{}_{}_time_s", end, way)].seconds();
    traffic.span.*member = {row[fmt::format("{}_{}_frame", end, way)].number<FrameNumber>(),
                            start + std::clamp(offset, -start, latest_time - start)};
  }
  return traffic;
}

void put_waits(Json& row, const RequesterWaits& waits) {
  for (const auto& [key, count] : requester_counts) row[key] = waits.*count;
  for (const auto& [key, time] : requester_times) row[key] = to_seconds(waits.*time);
}

Json name_json(const HostNames& names, const Address& address) {
  const std::string name = names.name_of(address);
  return name.empty() ? Json{} : Json(name);
}

Json host_pair_json(const CaptureReport& capture, const PairTraffic& pair) {
  Json row;
  row["address"] = pair.src.text();
  row["name"] = name_json(capture.names, pair.src);
  row["peer"] = pair.dst.text();
  row["peer_name"] = name_json(capture.names, pair.dst);
  put_one_way(row, "sent", pair.sent, capture.span.first.time);
  put_waits(row, pair.waits);
  row["estimated"] = pair.sent.estimated;
  return row;
}

/// By name, the hosts of each node that has several addresses.
std::map<std::string, std::vector<const HostTraffic*>> nodes_of(const CaptureReport& capture) {
  std::map<std::string, std::vector<const HostTraffic*>> nodes;
  for (const HostTraffic& host : capture.hosts)
    nodes[capture.names.name_of(host.address)].push_back(&host);
  std::erase_if(nodes,
                [](const auto& node) { return node.first.empty() || node.second.size() < 2; });
  return nodes;
}

struct NodeSums {
  std::vector<std::string> addresses;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint64_t resent = 0;

  explicit NodeSums(const std::vector<const HostTraffic*>& hosts) {
    addresses.reserve(hosts.size());
    for (const HostTraffic* host : hosts) {
      addresses.push_back(host->address.text());
      sent += host->sent.bytes;
      received += host->received.bytes;
      resent += host->waits.retransmitted_packets;
    }
  }
};

Nanos recovery_time(const RequesterWaits& waits) {
  Nanos time = waits.nak_recovery;
  add_time(time, waits.timeout);
  add_time(time, waits.rnr_wait);
  return time;
}

std::string bytes_cell(std::uint64_t bytes) { return human_bytes(static_cast<double>(bytes)); }
std::string bytes_cell(const OneWayTraffic& traffic) {
  return (traffic.estimated ? "~" : "") + bytes_cell(traffic.bytes);
}
std::string wait_cell(Nanos time) { return time > 0 ? human_duration(time) : "-"; }
std::string rate_cell(const OneWayTraffic& traffic) {
  return traffic.rate() > 0 ? (traffic.estimated ? "~" : "") + human_rate(traffic.rate()) : "-";
}
std::string last_packet_cell(const OneWayTraffic& traffic, const CaptureReport& capture) {
  if (traffic.span.empty()) return "-";
  return fmt::format("{:.6f} s", to_seconds(traffic.span.last.time - capture.span.first.time));
}

/// The rules of the faults that blame each host or its link.
std::map<Address, std::vector<std::string>> charges_by_host(const CaptureReport& capture) {
  std::map<Address, std::vector<std::string>> charges;
  for (const Finding& finding : capture.findings) {
    if (!finding.culprit || finding.severity < Severity::warning) continue;
    for (const Address& host : finding.culprit->hosts) {
      std::vector<std::string>& rules = charges[host];
      if (std::ranges::count(rules, finding.rule) == 0) rules.push_back(finding.rule);
    }
  }
  return charges;
}

Table node_sums_table(const CaptureReport& capture) {
  Table table{"Nodes with several addresses", {"Node", "Sent", "Received", "Resent", "Addresses"}};
  for (const auto& [name, hosts] : nodes_of(capture)) {
    const NodeSums sums{hosts};
    table.rows.push_back({name, bytes_cell(sums.sent), bytes_cell(sums.received),
                          grouped(sums.resent), listed(sums.addresses, 8)});
  }
  return table;
}

Table pair_traffic_table(const HostListing& listing) {
  const CaptureReport& capture = listing.capture;
  Table table{
      "Pairs",
      {"From", "To", "Streams", "Sent", "Rate", "CE", "Resent", "Recovery", "Paused", "Last sent"}};
  table.rows.reserve(listing.pairs.size());
  for (const PairTraffic& pair : listing.pairs) {
    table.rows.push_back({capture.names.label(pair.src), capture.names.label(pair.dst),
                          grouped(pair.waits.streams), bytes_cell(pair.sent), rate_cell(pair.sent),
                          (pair.sent.estimated ? "~" : "") + grouped(pair.sent.marked_packets),
                          pair.sent.estimated ? "?" : grouped(pair.waits.retransmitted_packets),
                          wait_cell(recovery_time(pair.waits)), wait_cell(pair.waits.paused),
                          last_packet_cell(pair.sent, capture)});
  }
  return table;
}

std::string host_csv_cell(const Json& value) {
  if (value.is_null()) return "";
  if (!value.is_string()) return value.dump();
  std::string text = value.get<std::string>();
  // A spreadsheet would run such a cell as a formula.
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

}  // namespace

Json host_json(const CaptureReport& capture, const HostTraffic& host) {
  const auto rank = capture.names.ranks.find(host.address);
  Json row;
  row["address"] = host.address.text();
  row["name"] = name_json(capture.names, host.address);
  row["rank"] = rank == capture.names.ranks.end() ? Json{} : Json(rank->second);
  row["peers"] = host.peers;
  put_one_way(row, "sent", host.sent, capture.span.first.time);
  put_one_way(row, "received", host.received, capture.span.first.time);
  put_waits(row, host.waits);
  row["estimated"] = host.sent.estimated || host.received.estimated;
  return row;
}

void read_host(const JsonPlace& place, CaptureReport& capture) {
  const Nanos start = capture.span.first.time;
  HostTraffic host{place["address"].required().address(), place["peers"].number<std::uint64_t>(),
                   read_one_way(place, "sent", start), read_one_way(place, "received", start)};
  for (const auto& [key, count] : requester_counts)
    host.waits.*count = place[key].number<std::uint64_t>();
  for (const auto& [key, time] : requester_times) host.waits.*time = place[key].seconds();
  host.sent.estimated = host.received.estimated = place["estimated"].flag();
  if (!place["rank"].absent())
    capture.names.ranks[host.address] = place["rank"].number<std::uint32_t>();
  capture.hosts.push_back(host);
}

Table host_traffic_table(const CaptureReport& capture) {
  const auto charges = charges_by_host(capture);
  std::vector<const HostTraffic*> hosts;
  hosts.reserve(capture.hosts.size());
  for (const HostTraffic& host : capture.hosts) hosts.push_back(&host);
  const auto weight = [&](const HostTraffic* host) {
    return std::tuple{charges.contains(host->address), recovery_time(host->waits),
                      host->sent.bytes + host->received.bytes};
  };
  std::stable_sort(hosts.begin(), hosts.end(), [&](const HostTraffic* a, const HostTraffic* b) {
    return weight(a) > weight(b);
  });
  Table table{"Hosts",
              {"Host", "Peers", "Sent", "Rate out", "Received", "Rate in", "Resent", "Recovery",
               "Paused", "Last sent", "Blamed for"}};
  table.rows.reserve(hosts.size());
  for (const HostTraffic* host : hosts) {
    const auto rank = capture.names.ranks.find(host->address);
    const auto rules = charges.find(host->address);
    table.rows.push_back(
        {capture.names.label(host->address) +
             (rank == capture.names.ranks.end() ? "" : fmt::format(", rank {}", rank->second)),
         grouped(host->peers), bytes_cell(host->sent), rate_cell(host->sent),
         bytes_cell(host->received), rate_cell(host->received),
         host->sent.estimated ? "?" : grouped(host->waits.retransmitted_packets),
         wait_cell(recovery_time(host->waits)), wait_cell(host->waits.paused),
         last_packet_cell(host->sent, capture),
         rules == charges.end() ? "" : listed(rules->second, 2)});
    table.subjects.push_back({.hosts = {host->address}});
  }
  if (charges.empty()) {
    table.columns.pop_back();
    for (auto& row : table.rows) row.pop_back();
  }
  return table;
}

void write_hosts_text(std::span<const HostListing> listings, const TextStyle& style,
                      std::ostream& out) {
  const char* gap = "";
  for (const HostListing& listing : listings) {
    const CaptureReport& capture = listing.capture;
    out << std::exchange(gap, "\n") << painted(capture_label(capture), Ink::bold, style) << '\n';
    if (capture.hosts.empty()) out << "  No host to list: there is no RDMA traffic to show.\n";
    for (const Table& table :
         {host_traffic_table(capture), node_sums_table(capture), pair_traffic_table(listing)}) {
      if (table.rows.empty()) continue;
      out << '\n' << painted(table.title, Ink::bold, style) << '\n' << table_text(table, style, 2);
    }
  }
}

void write_hosts_json(std::span<const HostListing> listings, std::ostream& out) {
  const char* separator = "";
  const auto start_list = [&](std::string_view opening) {
    out << opening;
    separator = "\n  ";
  };
  const auto put_row = [&](Json row, const CaptureReport& capture) {
    row["capture"] = capture.path;
    out << std::exchange(separator, ",\n  ") << json_text(row);
  };
  start_list(R"({"hosts": [)");
  for (const auto& [capture, pairs] : listings) {
    for (const HostTraffic& host : capture.hosts) put_row(host_json(capture, host), capture);
  }
  start_list("],\n \"pairs\": [");
  for (const auto& [capture, pairs] : listings) {
    for (const PairTraffic& pair : pairs) put_row(host_pair_json(capture, pair), capture);
  }
  start_list("],\n \"nodes\": [");
  for (const HostListing& listing : listings) {
    for (const auto& [name, hosts] : nodes_of(listing.capture)) {
      const NodeSums sums{hosts};
      put_row({{"name", name},
               {"addresses", sums.addresses},
               {"sent_bytes", sums.sent},
               {"received_bytes", sums.received},
               {"retransmitted_packets", sums.resent}},
              listing.capture);
    }
  }
  out << "]}\n";
}

void write_hosts_csv(std::span<const HostListing> listings, std::ostream& out) {
  std::vector<std::string> columns{"address", "name", "peer", "peer_name"};
  const Json blank = host_json({}, {});
  for (const auto& member : blank.items()) {
    if (std::ranges::count(columns, member.key()) == 0) columns.push_back(member.key());
  }
  out << fmt::format("kind,{},capture\n", fmt::join(columns, ","));
  const auto put_row = [&](std::string_view kind, const Json& row, const CaptureReport& capture) {
    out << kind;
    for (const std::string& column : columns)
      out << ',' << (row.contains(column) ? host_csv_cell(row[column]) : "");
    out << ',' << host_csv_cell(printable(capture.path)) << '\n';
  };
  for (const auto& [capture, pairs] : listings) {
    for (const HostTraffic& host : capture.hosts)
      put_row("host", host_json(capture, host), capture);
    for (const PairTraffic& pair : pairs) put_row("pair", host_pair_json(capture, pair), capture);
  }
}

}  // namespace rdmascope
