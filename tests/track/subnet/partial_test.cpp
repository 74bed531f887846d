#include <doctest/doctest.h>

#include <deque>
#include <random>
#include <sstream>

#include "capture/source.h"
#include "facts/engine.h"
#include "model/subnet/subnet_model.h"
#include "report/subnet/subnet_json.h"
#include "run/diagnose.h"
#include "small_subnet.h"
#include "support/paths.h"
#include "wire/decode.h"

namespace rdmascope::test {

namespace {

/// Decoded once, without CRCs, so that many slices of it are quick to judge.
struct Recording {
  explicit Recording(const std::string& name) {
    const auto source = open_capture(testdata("subnet/captures/" + name + ".pcap.gz"));
    for (FrameBatch batch; source->next(batch);) {
      for (const Frame& frame : batch.frames) {
        Packet& packet = packets.emplace_back(decode(frame, {.check_crcs = false}));
        packet.data = bytes.emplace_back(packet.data, packet.data + packet.captured_length).data();
      }
    }
  }

  Facts facts(std::size_t first, std::size_t end,
              const std::function<bool(const Packet&)>& dropped = {}) const {
    Engine engine{{}};
    for (std::size_t i = first; i < end; ++i) {
      if (!dropped || !dropped(packets[i])) engine.feed(packets[i]);
    }
    return engine.finish({});
  }

  std::deque<Buffer> bytes;
  std::vector<Packet> packets;
};

void check_raises_at_most(Facts facts, const RuleIds& allowed) {
  for (const Finding& finding : diagnose("", std::move(facts), {}).findings) {
    if (finding.severity == Severity::note || allowed.contains(finding.rule)) continue;
    FAIL_CHECK(finding.rule << ": " << finding.subject << ": " << finding.summary);
  }
}

}  // namespace

Json subnet_json(const SubnetModel& model) {
  std::stringstream text;
  write_subnet_json(model, 0, no_node, Json::object(), text);
  return Json::parse(text);
}

TEST_CASE("no part of a recording shows a fault that the whole does not") {
  const std::vector<std::pair<std::string, RuleIds>> recordings = {
      {"01-bringup-with-local", {}},
      {"03-lmc2", {}},
      {"13-renumbered", {}},
      {"02-link-failure", {"link-down"}},
      {"11-ring", {"link-down"}},
      {"05a-sm-failover-mgmt01", {}},
      {"05a-sm-failover-mgmt02", {"sm-lost", "sm-handover"}},
      {"05d-sm-handover-mgmt01", {"sm-handover"}},
      {"05d-sm-handover-mgmt02", {"sm-handover"}},
      {"04a-duplicate-lid-repaired", {"duplicate-lid"}}};
  constexpr int rounds = 4;
  std::mt19937 random{7};
  for (const auto& entry : recordings) {
    const Recording recording{entry.first};
    const std::size_t size = recording.packets.size();
    for (int round = 0; round < rounds; ++round) {
      const std::size_t cut = 1 + random() % (size - 1);
      INFO(entry.first << " cut at " << cut);
      check_raises_at_most(recording.facts(0, cut), entry.second);
      INFO("from there on");
      check_raises_at_most(recording.facts(cut, size), entry.second);
      INFO("with drops");
      // Requests or responses, not both: a write of which neither is captured leaves no trace.
      const auto dropped = [&](const Packet& packet) {
        return packet.payload()[3] >> 7 == round % 2 && random() % 10 == 0;
      };
      check_raises_at_most(recording.facts(0, size, dropped), entry.second);
    }
  }
}

TEST_CASE("a reroute that the capture cuts short at any write is not a broken route") {
  const Recording recording{"02-link-failure"};
  for (std::size_t end = 1558; end <= 1563; ++end)
    check_raises_at_most(recording.facts(0, end), {"link-down"});
}

TEST_CASE("a capture that starts in mid-sweep has each node once after the next") {
  const Recording recording{"02-link-failure"};
  for (const std::size_t first : {100, 330, 520, 705}) {
    const Json subnet = subnet_json(*recording.facts(first, recording.packets.size()).subnet.model);
    CHECK(subnet["nodes"].size() == 9);
    CHECK(subnet["links"].size() == 13);
    CHECK(subnet["unidentified_nodes"].size() == 1);
  }
}

TEST_CASE("a capture that starts on a running subnet tells of each event once") {
  const auto alarms_from = [](const std::string& name, std::size_t first) {
    const Recording recording{name};
    std::vector<std::string> rules;
    for (const Finding& finding :
         diagnose("", recording.facts(first, recording.packets.size()), {}).findings) {
      if (finding.severity > Severity::note) rules.push_back(finding.rule);
    }
    return rules;
  };
  using Rules = std::vector<std::string>;
  CHECK(alarms_from("02-link-failure", 704) == Rules{"link-down"});
  CHECK(alarms_from("02-link-failure", 720) == Rules{"link-down"});
  CHECK(alarms_from("05a-sm-failover-mgmt01", 1154).empty());
  CHECK(alarms_from("05a-sm-failover-mgmt02", 518) == Rules{"sm-lost", "sm-handover"});
  CHECK(alarms_from("06-host-unreachable", 704) == Rules{"link-down", "unreachable-lid"});
  CHECK(alarms_from("05b-sm-stops", 708) == Rules{"sm-lost"});
  CHECK(alarms_from("05d-sm-handover-mgmt01", 1202) == Rules{"sm-handover"});
  CHECK(alarms_from("05d-sm-handover-mgmt02", 506) == Rules{"sm-handover"});
}

TEST_CASE("scrambled datagrams leave the model consistent") {
  std::mt19937 random{11};
  constexpr int rounds = 3;
  for (int round = 0; round < rounds; ++round) {
    Recording recording{round % 2 == 0 ? "10-leaf-fails" : "05c-link-failure-without-sm-node01"};
    for (std::size_t i = 0; i < recording.packets.size(); ++i) {
      constexpr std::size_t telling[] = {1,  3,  6,  7,   17,  23,  66,  67,  81, 83,
                                         92, 96, 98, 100, 129, 130, 131, 193, 194};
      if (random() % 4 == 0)
        recording
            .bytes[i][recording.packets[i].payload_at + telling[random() % std::size(telling)]] =
            random() % 24;
    }
    Facts facts = recording.facts(0, recording.packets.size());
    const auto model = facts.subnet.model;
    diagnose("", std::move(facts), {});
    CHECK(subnet_json(*model).is_object());
    for (const auto& [lid, holders] : model->topology.by_lid) {
      for (const PortRef holder : holders) {
        CHECK(holder == model->topology.current(holder));
        CHECK(model->topology.port(holder).lids.contains(lid));
      }
    }
  }
}

TEST_CASE("the generated fat tree is whole and healthy") {
  const ScratchFolder folder;
  write_subnet_capture(folder / "tree.pcap", 25);
  const CaptureReport report = analyze_file(folder / "tree.pcap");
  CHECK(rules_fired(report).empty());
  const std::string size = "42 switches, 25 hosts, 85 working links and 42 forwarding tables";
  CHECK(report.overview.back().find(size) != std::string::npos);
}

}  // namespace rdmascope::test
