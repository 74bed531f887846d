#include "session/anomalies.h"

#include <doctest/doctest.h>

#include <set>
#include <string>
#include <vector>

#include "session/session.h"
#include "support/iwarp_builder.h"
#include "support/paths.h"
#include "support/timeline.h"
#include "support/wrappers.h"

namespace rdmascope::test {
namespace {

using plugin::Session;
using AnomalyNames = std::set<std::string>;

/// Adds the anomalies that the frame's fields match, and checks that the short cut lets them by.
void collect_anomalies(Session& session, const Frame& frame, AnomalyNames& raised) {
  if (!session.visit(frame, Session::Visit::first)) return;
  for (const FieldValue& value : session.fields()) {
    for (const plugin::Anomaly& anomaly : plugin::anomalies()) {
      if (!anomaly.matches(value)) continue;
      const std::string name = anomaly.name;
      CAPTURE(name);
      CHECK(plugin::may_be_anomalous(session.packet(), session.note()));
      raised.insert(name);
    }
  }
}

/// One packet for each anomaly that the lab's captures lack.
Trace packets_with_rare_anomalies() {
  Timeline t;
  t.a().write_only(100);
  t.b().ack(100).ack(100);
  t.a().write_only(102);
  t.b().ack(102).send({.opcode = op::cnp});
  Trace trace = t.trace;

  Buffer bad_vcrc = build_frame({.wire = Wire::infiniband}, {.size = 8});
  bad_vcrc.back() ^= 1;
  trace.push_back({.bytes = bad_vcrc, .link_type = LinkType::infiniband});
  // An ACK carries no payload.
  trace.push_back({.bytes = build_frame({.src = 3}, {.opcode = op::ack, .size = 8})});
  const Buffer mac_control = from_hex("0180c2000001 020000000002 8808");
  trace.push_back({.bytes = mac_control + from_hex("0101 0001 ffff") + Buffer(40)});
  trace.push_back({.bytes = mac_control + from_hex("0001 ffff") + Buffer(42)});
  trace.push_back(sflow_drop_notice());
  return trace;
}

}  // namespace

TEST_CASE("the plugin's short cut for ordinary packets hides no row of the anomaly table") {
  AnomalyNames raised;
  std::vector<std::string> paths{"constructed/trimmed.pcap.gz", "constructed/mrc-nacks.pcap.gz"};
  for (const std::string name :
       {"loss-single.sender", "loss-tail.sender", "reorder.receiver", "duplicate.receiver",
        "rnr.sender", "nak-remote-access.sender", "corrupt-payload.receiver", "cm-reject.sender",
        "ecn-ce-no-cnp.receiver", "siw-crc-error.sender", "siw-reject.sender",
        "siw-terminate-write.sender"})
    paths.push_back("lab/captures/" + name + ".pcap");
  for (const std::string& path : paths) {
    Session session{{}, true};
    const auto source = open_capture(testdata(path));
    for (FrameBatch batch; source->next(batch);) {
      for (const Frame& frame : batch.frames) collect_anomalies(session, frame, raised);
    }
  }
  Session session{{}, true};
  FrameNumber number = 0;
  for (const Record& record : packets_with_rare_anomalies())
    collect_anomalies(session, record.frame(++number), raised);

  // A new row fails here until it is given a packet above.
  for (const plugin::Anomaly& anomaly : plugin::anomalies()) {
    const std::string name = anomaly.name;
    CHECK_MESSAGE(raised.contains(name), name);
  }
}

TEST_CASE("the plugin does not describe an ordinary packet to look for anomalies") {
  Timeline t;
  t.a().write_only(100);
  t.b().ack(100);
  Session session{{}, true};
  FrameNumber number = 0;
  for (const Record& record : t.trace) {
    REQUIRE(session.visit(record.frame(++number), Session::Visit::first));
    CHECK_FALSE(session.may_need_expert());
  }
}

}  // namespace rdmascope::test
