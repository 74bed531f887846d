#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/sections/sections.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_iwarp_rows = 1000;

/// The initiator first, where a start-up frame shows which that is.
std::pair<const IwarpSide&, const IwarpSide&> ends_of(const IwarpConnectionFacts& connection) {
  const auto& [first, other] = connection.sides;
  const bool first_replied = first.startup && first.startup->reply;
  return {first_replied ? other : first, first_replied ? first : other};
}

std::uint64_t connection_count(const IwarpFacts& iwarp) {
  return iwarp.connections.size() + iwarp.connections_not_listed;
}

std::uint64_t fpdus_of(const IwarpConnectionFacts& connection) {
  return connection.sides[0].fpdus + connection.sides[1].fpdus;
}

std::string iwarp_endpoint(const IwarpSide& side, const HostNames& names) {
  return fmt::format("{} port {}", names.label(side.host), side.port);
}

std::string mpa_options(const IwarpConnectionFacts& connection) {
  const auto [initiator, responder] = ends_of(connection);
  const auto& startup = responder.startup ? responder.startup : initiator.startup;
  std::string text = startup ? fmt::format("revision {}", startup->revision) : "start-up not seen";
  if (startup && startup->rejected) return text + ", rejected";
  if (connection.uses_crc) text += *connection.uses_crc ? ", CRC" : ", no CRC";
  if (initiator.has_markers || responder.has_markers) text += ", markers";
  if (startup && startup->negotiation) {
    const mpa::Negotiation& terms = *startup->negotiation;
    text += fmt::format("{}, IRD {}, ORD {}", terms.peer_to_peer ? ", peer-to-peer" : "", terms.ird,
                        terms.ord);
  }
  return text;
}

std::uint64_t tcp_resends_of(const IwarpConnectionFacts& connection) {
  std::uint64_t count = 0;
  for (const IwarpSide& side : connection.sides)
    count += side.tcp.resends.count + side.tcp.needless_resends.count;
  return count;
}

std::string_view iwarp_state(const IwarpConnectionFacts& connection) {
  const auto either = [&](auto has) {
    return has(connection.sides[0]) || has(connection.sides[1]);
  };
  if (either([](const IwarpSide& side) { return side.startup && side.startup->rejected; }))
    return "rejected";
  if (either([](const IwarpSide& side) { return side.termination.has_value(); }))
    return "terminated";
  return either([](const IwarpSide& side) { return side.closed.frame != 0; }) ? "closed" : "open";
}

std::vector<std::string> iwarp_row(const IwarpConnectionFacts& connection, const HostNames& names) {
  const auto [initiator, responder] = ends_of(connection);
  const LatencySummary& reads = initiator.read_latency.samples >= responder.read_latency.samples
                                    ? initiator.read_latency
                                    : responder.read_latency;
  return {iwarp_endpoint(initiator, names),
          iwarp_endpoint(responder, names),
          mpa_options(connection),
          grouped(fpdus_of(connection)),
          grouped(initiator.bad_crcs.count + responder.bad_crcs.count),
          grouped(tcp_resends_of(connection)),
          reads.samples != 0 ? human_duration(reads.median) : "-",
          std::string{iwarp_state(connection)}};
}

Json startup_json(const mpa::Startup& startup) {
  Json json = {{"kind", startup.reply ? "reply" : "request"},
               {"revision", startup.revision},
               {"markers", startup.wants_markers},
               {"crc", startup.wants_crc},
               {"rejected", startup.rejected}};
  if (const auto& terms = startup.negotiation) {
    json.update({{"peer_to_peer", terms->peer_to_peer}, {"ird", terms->ird}, {"ord", terms->ord}});
  }
  return json;
}

Json iwarp_side_json(const IwarpSide& side) {
  Json opcodes = Json::object();
  for (const ValueName& opcode : rdmap::opcode_names) {
    if (const std::uint64_t count = side.fpdus_by_opcode[opcode.value])
      opcodes[opcode.name] = count;
  }
  const TcpTrouble& tcp = side.tcp;
  const LatencySummary& reads = side.read_latency;
  return {{"host", side.host.text()},
          {"port", side.port},
          {"stream", side.makes_requests ? Json(side.stream) : Json()},
          {"startup", side.startup ? startup_json(*side.startup) : Json()},
          {"fpdus", side.fpdus},
          {"opcodes", std::move(opcodes)},
          {"crc_good", side.good_crcs},
          {"crc_bad", side.bad_crcs.count},
          {"undecoded_bytes", side.undecoded_bytes},
          {"read_latency", reads.samples == 0 ? Json()
                                              : Json{{"samples", reads.samples},
                                                     {"median_s", to_seconds(reads.median)},
                                                     {"p99_s", to_seconds(reads.p99)},
                                                     {"max_s", to_seconds(reads.most)}}},
          {"tcp",
           {{"retransmitted_segments", tcp.resends.count + tcp.needless_resends.count},
            {"needless_retransmissions", tcp.needless_resends.count},
            {"late_segments", tcp.late_originals.count},
            {"copies", tcp.copies.count},
            {"zero_windows", tcp.zero_windows.count},
            {"capture_missed_bytes", tcp.capture_missed_bytes},
            {"retransmission_wait_s", to_seconds(tcp.recovery_wait) + to_seconds(tcp.timeout_wait)},
            {"zero_window_s", to_seconds(tcp.window_wait)}}}};
}

void add_iwarp_overview(const Facts& facts, CaptureReport& report) {
  std::uint64_t good = 0;
  std::uint64_t bad = 0;
  std::uint64_t resent = 0;
  std::uint64_t undecoded = 0;
  std::uint64_t midstream = 0;
  for (const IwarpConnectionFacts& connection : facts.iwarp.connections) {
    const auto& [first, other] = connection.sides;
    good += first.good_crcs + other.good_crcs;
    bad += first.bad_crcs.count + other.bad_crcs.count;
    resent += tcp_resends_of(connection);
    undecoded += first.undecoded_bytes + other.undecoded_bytes;
    midstream += first.startup || other.startup ? 0 : 1;
  }
  std::string line = counted(connection_count(facts.iwarp), "iWARP connection");
  if (const std::uint64_t unlisted = facts.iwarp.connections_not_listed)
    line +=
        fmt::format(", of which {} are listed", grouped(connection_count(facts.iwarp) - unlisted));
  if (midstream != 0) line += fmt::format(" ({} found without a handshake)", grouped(midstream));
  if (good + bad != 0) line += ", with " + counted(good, "good MPA CRC");
  if (bad != 0) line += fmt::format(" and {} bad", grouped(bad));
  if (resent != 0) line += "; TCP resent " + counted(resent, "segment");
  if (undecoded != 0) line += fmt::format("; {} could not be decoded", human_bytes(undecoded));
  report.overview.push_back(line + ".");
}

}  // namespace

void add_iwarp_section(const Facts& facts, CaptureReport& report) {
  if (connection_count(facts.iwarp) == 0) return;
  add_iwarp_overview(facts, report);

  std::vector<const IwarpConnectionFacts*> busiest;
  for (const IwarpConnectionFacts& connection : facts.iwarp.connections) {
    busiest.push_back(&connection);
  }
  std::stable_sort(busiest.begin(), busiest.end(),
                   [](const auto* a, const auto* b) { return fpdus_of(*a) > fpdus_of(*b); });
  busiest.resize(std::min(busiest.size(), most_iwarp_rows));

  Table table{"iWARP connections",
              {"From", "To", "MPA", "FPDUs", "Bad CRCs", "Resent", "READ latency", "State"}};
  Json connections = Json::array();
  for (const IwarpConnectionFacts* connection : busiest) {
    table.rows.push_back(iwarp_row(*connection, report.names));
    const auto [initiator, responder] = ends_of(*connection);
    table.subjects.push_back({.stream = initiator.stream});
    connections.push_back(
        {{"crc", connection->uses_crc ? Json(*connection->uses_crc) : Json()},
         {"ends", Json::array({iwarp_side_json(initiator), iwarp_side_json(responder)})}});
  }
  report.tables.push_back(std::move(table));
  report.details["iwarp"] = {{"connection_count", connection_count(facts.iwarp)},
                             {"connections", std::move(connections)}};
}

}  // namespace rdmascope
