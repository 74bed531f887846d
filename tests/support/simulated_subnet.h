// An InfiniBand fabric and its manager, as the manager's link would show them. The datagrams are
// built byte by byte, sharing no code with the decoder.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/trace.h"

namespace rdmascope::test {

/// A MAD with its common header filled in.
Buffer build_mad(std::uint8_t management_class, std::uint8_t method, std::uint16_t attribute,
                 std::uint32_t modifier, std::uint64_t transaction);
/// Overwrites `size` bytes at `offset`, most significant first.
void poke(Buffer& buffer, std::size_t offset, std::uint64_t value, int size = 1);

class SimulatedSubnet {
 public:
  using Id = std::size_t;
  struct Port {
    Id peer = 0;
    std::uint8_t peer_port = 0;
    /// 1 down, 2 init, 4 active.
    std::uint8_t state = 1;
    /// What the port holds, and what the manager will give it.
    std::uint16_t lid = 0;
    std::uint16_t planned_lid = 0;
    std::uint8_t lmc = 0;
    std::uint16_t sm_lid = 0;
  };
  struct Node {
    std::string name;
    bool is_switch = false;
    /// By number; 0 is a switch's own.
    std::vector<Port> ports;
    /// By LID.
    Buffer table;
    /// From the manager, as the last sweep found them.
    Buffer exits;
    Buffer entries;
  };

  /// The manager's host, which has LID 1.
  static constexpr Id manager = 0;
  static std::uint64_t guid_of(Id id) { return 0x0002'c903'0000'0000 + 0x10 * (id + 1); }

  /// Without a sink, frames go to `trace`.
  explicit SimulatedSubnet(std::function<void(Nanos, const Buffer&)> sink = {});

  /// LIDs are planned in the order of these calls.
  Id add_switch(std::string name, unsigned ports);
  Id add_host(std::string name, unsigned ports = 1);
  void link(Id a, unsigned a_port, Id b, unsigned b_port);
  void unlink(Id id, unsigned port);
  std::uint16_t lid_of(Id id) const {
    return nodes[id].ports[nodes[id].is_switch ? 0 : 1].planned_lid;
  }

  /// The steps of a full sweep, in order.
  void discover();
  void assign_lids();
  /// Shortest paths, spread by LID. Writes only the blocks that change.
  void route();
  void activate();
  void sweep();
  void light_sweep();

  void read_port(Id id, unsigned port);
  void set_port(Id id, unsigned port);
  void write_block(Id id, unsigned block);
  /// A directed request, and its response with `data` unless that is empty.
  void exchange(Id id, std::uint8_t method, std::uint16_t attribute, std::uint32_t modifier,
                const Buffer& data, std::uint16_t status = 0);
  /// `details` is the Notice from its eleventh byte on.
  void trap(Id id, std::uint16_t number, const Buffer& details, bool repressed = true);
  void link_trap(Id id, bool repressed = true);
  void send(std::uint16_t slid, std::uint16_t dlid, const Buffer& mad);
  void send(const Envelope& envelope, const Segment& segment);
  void wait(Nanos duration) { now += duration; }

  std::vector<Node> nodes;
  Trace trace;
  Nanos now = 1'700'000'000 * second;

 private:
  struct Found {
    Id id;
    /// An adapter's port; 0 for a switch.
    unsigned port;
  };

  Id add_node(std::string name, bool is_switch, unsigned ports);
  void take_route(Id from, unsigned port);
  Buffer port_info(Id id, unsigned port) const;
  std::vector<unsigned> hops_to(Id target) const;

  std::function<void(Nanos, const Buffer&)> sink_;
  std::vector<Found> found_;
  std::uint16_t last_lid_ = 0;
  std::uint32_t sent_ = 0;
};

/// The bring-up of a three-level fat tree of 40-port switches, with at most 16,000 hosts.
void write_subnet_capture(const std::string& path, unsigned hosts);

}  // namespace rdmascope::test
