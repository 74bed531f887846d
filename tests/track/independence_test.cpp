// What is said of two hosts depends on their own packets alone.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <random>
#include <sstream>

#include "report/json/stream_rows.h"
#include "support/connection_simulator.h"
#include "support/iwarp_builder.h"
#include "support/timeline.h"

namespace rdmascope::test {
namespace {

using namespace std::chrono_literals;

/// The pair under watch is this host and the next. Each neighbour is another such pair.
constexpr std::uint16_t watched_host = 101;

struct PairTimeline : Timeline {
  explicit PairTimeline(std::uint16_t host) {
    a().envelope.src = b().envelope.dst = host;
    a().envelope.dst = b().envelope.src = host + 1;
  }
};

Trace simulated_pair(std::uint16_t host, std::uint32_t seed, double loss) {
  return simulate_connections({.seed = seed,
                               .requester = host,
                               .responder = static_cast<std::uint16_t>(host + 1),
                               .connections = 1 + static_cast<int>(seed % 3),
                               .messages = 10,
                               .identical_starts = seed % 4 == 0,
                               .ip_ids = seed % 5 < 3,
                               .loss_before_tap = loss / 2,
                               .loss_after_tap = loss,
                               .response_loss = loss / 2})
      .trace;
}

Trace mirrored_twice(const Trace& trace) {
  Trace doubled;
  for (const Record& record : trace) {
    doubled.push_back(record);
    doubled.emplace_back(record).time += 100;
  }
  return doubled;
}

Trace steady_pair(std::uint16_t host, std::uint32_t packets, std::chrono::nanoseconds gap) {
  PairTimeline t{host};
  for (std::uint32_t psn = 0; psn < packets; ++psn) {
    t.at(psn * gap).a().write_only(psn);
    t.at(psn * gap + 1us).b().ack(psn, psn + 1);
  }
  return t.trace;
}

/// Seen one way, so that only their lag tells the replays from a mirror's copies.
Trace replaying_pair(std::uint16_t host, std::uint32_t window) {
  PairTimeline t{host};
  for (std::uint32_t sent = 0; sent < 4 * window; ++sent)
    t.at(10ms + sent * 1us).a().write_only(sent / (2 * window) * window + sent % window);
  return t.trace;
}

/// In each outage, three QPs time out together and retry once.
Trace pair_with_outages(std::uint16_t host, std::uint32_t outages, std::chrono::nanoseconds wait,
                        std::chrono::nanoseconds start = 0s) {
  PairTimeline t{host};
  const auto on_each_qp = [&](std::chrono::nanoseconds time, std::uint32_t psn, bool answer) {
    t.at(time);
    for (std::uint32_t qp = 0; qp < 3; ++qp) {
      t.a().peer_qp = 0x20 + qp;
      t.b().peer_qp = 0x40 + qp;
      answer ? t.b().ack(qp * 50'000 + psn, psn + 1) : t.a().write_only(qp * 50'000 + psn);
    }
  };
  on_each_qp(start, 0, false);
  on_each_qp(start + 5us, 0, true);
  for (std::uint32_t psn = 1; psn <= outages; ++psn, start += wait + 33ms) {
    on_each_qp(start + 10us, psn, false);
    on_each_qp(start + wait, psn, false);
    on_each_qp(start + wait + 5us, psn, true);
  }
  return t.trace;
}

Trace unready_pair(std::uint16_t host) {
  PairTimeline t{host};
  for (int attempt = 0; attempt < 4; ++attempt) {
    t.at(attempt * 700us).a().send({.opcode = op::send_only, .psn = 7, .size = 32});
    t.at(attempt * 700us + 3us).b().nak(7, attempt < 3 ? 0x2c : 0x1f);
  }
  return t.trace;
}

Trace pair_with_dead_peer(std::uint16_t host) {
  PairTimeline t{host};
  t.at(0us).a().write_only(4);
  t.at(5us).b().ack(4);
  for (int retry = 0; retry < 8; ++retry) t.at(1ms + retry * 67ms).a().write_only(5);
  return t.trace;
}

Trace congested_pair(std::uint16_t host, bool notifies) {
  PairTimeline t{host};
  t.a().envelope.ecn = 3;
  for (std::uint32_t psn = 0; psn < 60; ++psn) {
    t.at(psn * 50us).a().write_only(psn, 1024);
    t.at(psn * 50us + 3us).b().ack(psn, psn + 1);
    if (notifies) t.b().send({.opcode = op::cnp});
  }
  return t.trace;
}

/// Datagrams, and connection requests that go unanswered.
Trace datagram_pair(std::uint16_t host) {
  PairTimeline t{host};
  for (std::uint32_t psn = 0; psn < 20; ++psn) {
    t.at(psn * 40ms).a().send({.opcode = op::ud | op::send_only, .psn = psn, .size = 64});
    if (psn % 5 == 0) t.a().cm(0x10, from_hex("00000005"));
  }
  return t.trace;
}

/// Between hosts 1 and 2, with a segment that is sent again.
Trace iwarp_pair() {
  IwarpTalk talk;
  talk.handshake();
  const IwarpTalk::Sent lost = talk.send(0, ddp_write(0));
  talk.wait(200 * millisecond);
  talk.resend(lost);
  talk.ack(1);
  const Nanos start = talk.trace.front().time;
  for (Record& record : talk.trace) record.time += second - start;
  return talk.trace;
}

Trace any_pair(std::uint16_t host, std::uint32_t kind, std::uint32_t seed) {
  switch (kind % 10) {
    case 0:
      return simulated_pair(host, seed, 0);
    case 1:
      return simulated_pair(host, seed, 0.04);
    case 2:
      return mirrored_twice(simulated_pair(host, seed, 0.02));
    case 3:
      return replaying_pair(host, 20 + seed % 60);
    case 4:
      return pair_with_outages(host, 1 + seed % 8, 67ms);
    case 5:
      return unready_pair(host);
    case 6:
      return pair_with_dead_peer(host);
    case 7:
      return congested_pair(host, seed % 2 == 0);
    case 8:
      return datagram_pair(host);
    default:
      // It keeps the clock running for seconds, or for hours, after the others have ended.
      return steady_pair(host, 30, seed % 2 == 0 ? 300ms : 10min);
  }
}

bool is_watched(const Address& host) {
  return host == Address::ipv4(0x0a000000 + watched_host) ||
         host == Address::ipv4(0x0a000001 + watched_host);
}

/// The rules that have merged a finding on the watched pair with those on other pairs.
RuleIds merged_with_others(const CaptureReport& report) {
  RuleIds rules;
  for (const Finding& finding : report.findings) {
    if (!finding.folded_cases.empty() && std::ranges::any_of(finding.hosts, is_watched) &&
        !std::ranges::all_of(finding.hosts, is_watched))
      rules.insert(finding.rule);
  }
  return rules;
}

/// The watched pair's streams and findings, with the streams numbered from 0.
std::string said_of_watched_pair(const CaptureReport& report, const RuleIds& left_out) {
  Streams streams;
  std::map<StreamId, StreamId> new_ids;
  for (const Stream& stream : report.streams) {
    if (!is_watched(stream.src)) continue;
    const auto id = static_cast<StreamId>(streams.size());
    Stream renumbered = stream;
    renumbered.id = new_ids[stream.id] = id;
    streams.push_back(renumbered);
  }
  REQUIRE(!streams.empty());
  std::vector<std::string> findings;
  for (const Finding& finding : report.findings) {
    if (finding.hosts.empty() || !std::ranges::all_of(finding.hosts, is_watched) ||
        left_out.contains(finding.rule))
      continue;
    std::vector<StreamId> ids;
    for (const StreamId id : finding.streams) ids.push_back(new_ids.at(id));
    findings.push_back(
        fmt::format("{} {} {}: {} {} streams {}, frames {}, from {} to {}, lost {}\n",
                    severity_name(finding.severity), finding.rule, finding.subject, finding.summary,
                    finding.evidence.dump(), fmt::join(ids, " "), fmt::join(finding.frames, " "),
                    finding.span.first.time, finding.span.last.time, finding.time_lost));
  }
  std::ranges::sort(findings);
  std::ostringstream text;
  write_streams_json(streams, 0, text);
  return fmt::format("{}\n{}", text.str(), fmt::join(findings, ""));
}

/// Returns the report on the pair alone. There, a frame that is not IP stands in for each of the
/// neighbours' and does not move the clock, so that frame numbers can be compared too.
CaptureReport check_unmoved_by(const Trace& neighbours, const Trace& pair) {
  const Buffer filler = from_hex("ffffffffffff 02000000ffff 88b5") + Buffer(46);
  std::multimap<Nanos, std::pair<const Record*, bool>> by_time;
  for (const Record& record : pair) by_time.insert({record.time, {&record, true}});
  for (const Record& record : neighbours) by_time.insert({record.time, {&record, false}});
  // Times in a summary count from the first frame.
  Trace together{{second, filler}};
  Trace alone = together;
  for (const auto& [time, entry] : by_time) {
    const auto [record, watched] = entry;
    together.push_back(*record);
    alone.push_back(watched ? *record : Record{alone.back().time, filler});
  }
  CaptureReport report = analyze(alone);
  const CaptureReport among_others = analyze(together);
  const RuleIds merged = merged_with_others(among_others);
  CHECK(said_of_watched_pair(among_others, merged) == said_of_watched_pair(report, merged));
  for (const auto& rule : merged) CHECK(rules_fired(report).contains(rule));
  return report;
}

}  // namespace

TEST_CASE("unrelated hosts change nothing for a pair") {
  for (std::uint32_t seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    Trace neighbours = random() % 2 == 0 ? iwarp_pair() : Trace{};
    for (std::uint16_t host = 3; host <= 9; host += 2) {
      const Nanos delay = std::array{Nanos{0}, 50 * microsecond, 70 * millisecond}[random() % 3];
      const std::uint32_t kind = random();
      for (const Record& record : any_pair(host, kind, random()))
        neighbours.emplace_back(record).time += delay;
    }
    check_unmoved_by(neighbours, any_pair(watched_host, seed, random()));
  }
}

TEST_CASE("a mirror that doubles other hosts turns no replay into a copy") {
  const CaptureReport report = check_unmoved_by(mirrored_twice(steady_pair(3, 1'500, 2us)),
                                                replaying_pair(watched_host, 400));
  CHECK(report.totals.retransmitted_packets == 800);
}

TEST_CASE("many brief outages of other hosts hide no long one") {
  const CaptureReport report = check_unmoved_by(pair_with_outages(3, 1'400, 67ms),
                                                pair_with_outages(watched_host, 1, 5s, 141s));
  CHECK(alarms(report).contains("outage"));
}

}  // namespace rdmascope::test
