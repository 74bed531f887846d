#pragma once

#include "support/simulated_subnet.h"

namespace rdmascope::test {

/// The manager and `near` on leaf1, `far` and `other` on leaf2, and two spines on ports 7 and 8.
struct SmallSubnet : SimulatedSubnet {
  SmallSubnet() {
    link(leaf1, 1, manager, 1);
    link(leaf1, 2, near, 1);
    link(leaf2, 1, far, 1);
    link(leaf2, 2, other, 1);
    link(leaf1, 7, spine1, 1);
    link(leaf2, 7, spine1, 2);
    link(leaf1, 8, spine2, 1);
    link(leaf2, 8, spine2, 2);
  }

  /// Brings the subnet up, and lets it sweep lightly three times.
  void run() {
    sweep();
    idle(3);
  }
  void idle(int sweeps) {
    for (int i = 0; i < sweeps; ++i) {
      wait(10 * second);
      light_sweep();
    }
  }
  void rewrite(Id id, Id destination, std::uint8_t port) {
    nodes[id].table[lid_of(destination)] = port;
    write_block(id, 0);
  }
  /// One acknowledged WRITE, or one that is lost.
  void write(Id from, Id to, std::uint32_t psn, bool answered = true, std::uint8_t level = 0,
             std::uint8_t lane = 0) {
    const Envelope envelope{
        .wire = Wire::infiniband, .src = lid_of(from), .dst = lid_of(to), .pcp = level, .vl = lane};
    send(envelope,
         {.dest_qp = 0x20U + level, .psn = psn, .size = 64, .ack_request = true, .dma_length = 64});
    if (answered)
      send(envelope.reversed(),
           {.opcode = op::ack, .dest_qp = 0x40U + level, .psn = psn, .msn = psn});
  }
  CaptureReport report() const { return analyze(trace); }

  // Their LIDs are 2 to 8.
  Id leaf1 = add_switch("leaf1", 8);
  Id leaf2 = add_switch("leaf2", 8);
  Id spine1 = add_switch("spine1", 4);
  Id spine2 = add_switch("spine2", 4);
  Id far = add_host("far");
  Id near = add_host("near");
  Id other = add_host("other");
};

inline bool says(const Finding& finding, const std::string& words) {
  return finding.summary.find(words) != std::string::npos;
}

}  // namespace rdmascope::test
