#include "run/trace_path.h"

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <random>

#include "run/diagnose.h"
#include "run/path_simulation.h"
#include "support/paths.h"

namespace rdmascope::test {
namespace {

struct Traced {
  CaptureReport report;

  Json segment(int index = 0) const { return report.details["trace"]["segments"][index]; }
  std::uint64_t forward(const char* key, int index = 0) const {
    return segment(index)["forward"][key];
  }
  std::uint64_t reverse(const char* key, int index = 0) const {
    return segment(index)["reverse"][key];
  }
  RuleIds path_rules() const {
    RuleIds rules = rules_fired(report);
    std::erase_if(rules, [](const std::string& rule) { return !rule.starts_with("path-"); });
    return rules;
  }
};

Traced traced(const std::vector<Trace>& traces) {
  const ScratchFolder folder;
  std::vector<PathInput> inputs;
  for (const Trace& trace : traces) {
    const std::string name(1, static_cast<char>('A' + inputs.size()));
    write_pcap(folder / name, trace);
    inputs.push_back({name, [path = folder / name] { return open_capture(path); }});
  }
  return {diagnose("A", trace_path(inputs, {}), {})};
}

void shift_clock(Trace& trace, Nanos offset, double drift = 0) {
  for (Record& record : trace) {
    record.time += offset + static_cast<Nanos>(
                                drift * static_cast<double>(record.time - PathSimulation::start));
  }
}

void lose_at_random(PathSimulation& simulation, unsigned seed, unsigned percent) {
  simulation.network = [random = std::minstd_rand{seed}, percent](Travelling& packet, int) mutable {
    // The end stays clean, as what is lost after a capture's last frame cannot be known.
    const bool near_end = packet.segment.psn > 0x60 && packet.segment.psn < 0x1000;
    return random() % 100 >= percent || packet.serial < 3 || near_end;
  };
}

}  // namespace

TEST_CASE("path counts the drops of both directions, though resends are identical to originals") {
  for (const Wire wire : {Wire::roce_v2, Wire::roce_v2_ipv6, Wire::roce_v1, Wire::infiniband}) {
    CAPTURE(static_cast<int>(wire));
    PathSimulation simulation;
    simulation.envelope.wire = wire;
    lose_at_random(simulation, 7, 5);
    simulation.run();
    shift_clock(simulation.traces[1], -3600 * second, 80e-6);
    REQUIRE(simulation.dropped[0][0] > 5);
    REQUIRE(simulation.dropped[0][1] > 2);

    const Traced result = traced(simulation.traces);
    CHECK(result.forward("lost_packets") == simulation.dropped[0][0]);
    CHECK(result.reverse("lost_packets") == simulation.dropped[0][1]);
    CHECK(result.path_rules() == RuleIds{"path-loss"});
    CHECK(result.segment()["clock_offset_s"].get<double>() == doctest::Approx(-3600).epsilon(1e-9));
    CHECK(result.segment()["round_trip_s"].get<double>() * 1e6 ==
          doctest::Approx(10).epsilon(0.01));
    CHECK(result.segment()["forward"]["delay_variation"]["p99_s"].get<double>() < 10e-9);

    const Traced backwards = traced({simulation.traces[1], simulation.traces[0]});
    CHECK(backwards.reverse("lost_packets") == simulation.dropped[0][0]);
    CHECK(backwards.forward("lost_packets") == simulation.dropped[0][1]);
  }
}

TEST_CASE("path counts exactly with perfect captures, and never too many with imperfect ones") {
  CHECK(rc::check([](std::uint16_t seed, bool imperfect) {
    PathSimulation simulation;
    lose_at_random(simulation, seed + 1, seed % 8);
    if (imperfect) {
      simulation.tap = [random = std::minstd_rand{seed + 99U}](const Travelling&, int) mutable {
        return random() % 10 == 0 ? 0 : 1;
      };
    }
    simulation.run();
    const Traced result = traced(simulation.traces);
    const std::uint64_t counted = result.forward("lost_packets") + result.reverse("lost_packets");
    const std::uint64_t dropped = simulation.dropped[0][0] + simulation.dropped[0][1];
    RC_ASSERT(counted <= dropped);
    if (!imperfect) RC_ASSERT(counted == dropped);
  }));
}

TEST_CASE("path cites the sending that was lost, not its resend") {
  PathSimulation simulation;
  simulation.network = [](Travelling& packet, int) {
    return !packet.is_request() || packet.serial != 2;
  };
  simulation.run();
  const Traced result = traced(simulation.traces);
  const Finding& finding = finding_of(result.report, "path-loss");
  CHECK(finding.frames == std::vector<FrameNumber>{3});
  CHECK(finding.evidence["confirmed_packets"] == 1);
  CHECK(finding.streams == std::vector<StreamId>{0});
}

TEST_CASE("what a capture misses, doubles or sees one way only is no loss on the path") {
  const std::function<int(const Travelling&, int)> taps[] = {
      [](const Travelling& packet, int point) { return packet.serial % 20 == 10 + point ? 0 : 1; },
      [](const Travelling& packet, int point) {
        return point == 1 && packet.serial / 50 == 1 ? 0 : 1;
      },
      [](const Travelling&, int point) { return point == 0 ? 2 : 1; },
      [](const Travelling&, int point) { return point == 1 ? 2 : 1; },
      [](const Travelling& packet, int point) {
        return point == 0 && !packet.is_request() ? 0 : 1;
      },
      [](const Travelling& packet, int point) { return point == 1 && packet.is_request() ? 0 : 1; },
      [](const Travelling& packet, int point) {
        return !packet.is_request() || (point == 1 && packet.serial == 50) ? 0 : 1;
      },
      [](const Travelling& packet, int point) {
        return point == 0 && !packet.is_request() && packet.serial > 50 ? 0 : 1;
      }};
  for (const auto& tap : taps) {
    CAPTURE(&tap - taps);
    PathSimulation simulation;
    simulation.tap = tap;
    simulation.run();
    const Traced result = traced(simulation.traces);
    CHECK(result.path_rules().empty());
    CHECK(result.forward("matched_packets") + result.reverse("matched_packets") >= 199);
  }
}

TEST_CASE("path counts lost requests in captures of one direction") {
  PathSimulation simulation;
  simulation.network = [](Travelling& packet, int) {
    return !packet.is_request() || packet.serial % 40 != 20;
  };
  simulation.tap = [](const Travelling& packet, int) { return packet.is_request() ? 1 : 0; };
  simulation.run();
  CHECK(traced(simulation.traces).forward("lost_packets") == simulation.dropped[0][0]);
}

TEST_CASE("path counts each loss once behind a mirror that doubles packets") {
  for (const int doubling : {0, 1}) {
    PathSimulation simulation;
    lose_at_random(simulation, 3, 2);
    simulation.tap = [doubling](const Travelling&, int point) { return point == doubling ? 2 : 1; };
    simulation.run();
    const Traced result = traced(simulation.traces);
    CHECK(result.forward("lost_packets") == simulation.dropped[0][0]);
    CHECK(result.reverse("lost_packets") == simulation.dropped[0][1]);
  }
}

TEST_CASE("path compares only the time that both captures cover") {
  for (const int late : {0, 1}) {
    PathSimulation simulation;
    simulation.network = [](Travelling& packet, int) {
      return !packet.is_request() || packet.serial % 80 != 20;
    };
    simulation.run();
    // Of the drops at about 40, 200 and 360 µs, only the second falls between 100 and 300 µs.
    const auto since_start = [](const Record& record) {
      return record.time - PathSimulation::start;
    };
    std::erase_if(simulation.traces[late],
                  [&](const Record& record) { return since_start(record) < 100 * microsecond; });
    std::erase_if(simulation.traces[1 - late],
                  [&](const Record& record) { return since_start(record) > 300 * microsecond; });
    const Traced result = traced(simulation.traces);
    CHECK(result.forward("lost_packets") == 1);
    CHECK(result.reverse("lost_packets") == 0);
    CHECK(result.forward("capture_missed_packets") + result.reverse("capture_missed_packets") == 0);
  }
}

TEST_CASE("path names the segment at fault, among three points with different snap lengths") {
  PathSimulation simulation;
  simulation.points = 3;
  simulation.envelope.vlan = 100;
  simulation.envelope.pcp = 3;
  simulation.network = [](Travelling& packet, int segment) {
    --packet.envelope.ttl;
    if (!packet.is_request()) return true;
    if (segment == 0) {
      packet.envelope.pcp = 0;
      packet.envelope.ecn = packet.serial < 10 ? 3 : 2;
      return true;
    }
    packet.envelope.ecn = 2;
    return packet.serial != 50;
  };
  simulation.run();
  for (Record& record : simulation.traces[2]) record.cut_to(60);
  shift_clock(simulation.traces[2], 7 * second);
  const Traced result = traced(simulation.traces);
  CHECK(result.forward("lost_packets", 0) == 0);
  CHECK(result.forward("lost_packets", 1) == 1);
  CHECK(result.forward("ce_marked_packets", 0) == 10);
  CHECK(finding_of(result.report, "path-remark").evidence["changes"][0]["field"] == "PCP");
  CHECK(finding_of(result.report, "path-remark").evidence["to"] == "B");
  CHECK(finding_of(result.report, "path-ecn-cleared").evidence["cleared_marks"] == 10);
  CHECK(finding_of(result.report, "path-ecn-cleared").evidence["from"] == "B");
}

TEST_CASE("a packet that is held back is late, not lost") {
  PathSimulation simulation;
  simulation.network = [](Travelling& packet, int) {
    if (packet.is_request() && packet.serial % 25 == 10) packet.held = 40 * microsecond;
    return true;
  };
  simulation.run();
  const Traced result = traced(simulation.traces);
  CHECK(result.path_rules().empty());
  CHECK(result.forward("capture_missed_packets") == 0);
}

TEST_CASE("path measures queueing, and pairs identical CNPs in order") {
  std::vector<Trace> traces(2);
  const Envelope envelope;
  for (std::uint32_t i = 0; i < 100; ++i) {
    const Nanos time = PathSimulation::start + i * 50 * microsecond;
    const Buffer data = build_frame(
        envelope, {.opcode = op::uc + op::write_only, .psn = i, .size = 64, .dma_length = 64});
    const Buffer cnp =
        build_frame(envelope.reversed(), {.opcode = op::cnp, .dest_qp = 0x11, .size = 16});
    traces[0].push_back({time, data});
    traces[1].push_back({time + (i % 10 == 5 ? 31 : 1) * microsecond, data});
    traces[1].push_back({time + 40 * microsecond, cnp});
    if (i != 60) traces[0].push_back({time + 41 * microsecond, cnp});
  }
  const Traced result = traced(traces);
  CHECK(result.segment()["forward"]["delay_variation"]["median_s"] == 0.0);
  CHECK(result.segment()["forward"]["delay_variation"]["p99_s"] == 30e-6);
  CHECK(result.reverse("matched_packets") == 99);
  CHECK(result.reverse("lost_packets") == 1);
  CHECK(finding_of(result.report, "path-loss").frames == std::vector<FrameNumber>{122});
}

TEST_CASE("a pause cycle is found across the files of its links, whose clocks differ") {
  // Switch n sends to the next, which then pauses priority 3 for 30 ms.
  const auto link = [](std::uint16_t from, std::uint16_t to, Nanos clock) {
    Trace trace;
    const Envelope envelope{.src = from, .dst = to, .vlan = 100, .pcp = 3};
    for (std::uint32_t i = 0; i < 20; ++i) {
      trace.push_back({clock + i * microsecond,
                       build_frame(envelope, {.psn = i, .size = 64, .dma_length = 64})});
    }
    Buffer pause = from_hex("0180c2000001 02000000");
    put(pause, to, 2);
    pause = pause + from_hex("8808 0101 0008 0000 0000 0000 ffff") + Buffer(34);
    for (int i = 1; i <= 300; ++i) trace.push_back({clock + i * 100 * microsecond, pause});
    return trace;
  };
  const Nanos start = PathSimulation::start;
  const Trace first = link(0x1000, 0x2000, start);
  const Trace middle = link(0x2000, 0x3000, start + 5 * second);
  const Traced ring = traced({first, middle, link(0x3000, 0x1000, start - second)});
  CHECK(finding_of(ring.report, "pfc-deadlock").evidence["links"].size() == 3);
  const Traced chain = traced({first, middle, link(0x3000, 0x4000, start - second)});
  CHECK_FALSE(rules_fired(chain.report).contains("pfc-deadlock"));
}

TEST_CASE("captures with nothing in common are inconclusive") {
  PathSimulation one;
  PathSimulation other;
  other.envelope.src = 9;
  one.run();
  other.run();
  const Traced result = traced({one.traces[0], other.traces[1]});
  CHECK(result.path_rules().empty());
  CHECK(is_inconclusive(result.report, "path-loss"));
  CHECK(result.segment()["clock_offset_s"].is_null());
}

}  // namespace rdmascope::test
