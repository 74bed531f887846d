#include "support/simulated_subnet.h"

#include <algorithm>
#include <tuple>

namespace rdmascope::test {
namespace {

constexpr std::uint8_t mad_get = 1;
constexpr std::uint8_t mad_set = 2;
constexpr std::uint8_t no_port = 0xff;
constexpr unsigned out_of_reach = ~0U;

void paste(Buffer& buffer, std::size_t offset, const Buffer& bytes) {
  std::copy(bytes.begin(), bytes.end(), buffer.begin() + static_cast<std::ptrdiff_t>(offset));
}

}  // namespace

void poke(Buffer& buffer, std::size_t offset, std::uint64_t value, int size) {
  for (int i = size - 1; i >= 0; --i, value >>= 8) buffer.at(offset + i) = value & 0xff;
}

Buffer build_mad(std::uint8_t management_class, std::uint8_t method, std::uint16_t attribute,
                 std::uint32_t modifier, std::uint64_t transaction) {
  Buffer mad(256);
  paste(mad, 0, {1, management_class, 1, method});
  poke(mad, 8, transaction, 8);
  poke(mad, 16, attribute, 2);
  poke(mad, 20, modifier, 4);
  return mad;
}

SimulatedSubnet::SimulatedSubnet(std::function<void(Nanos, const Buffer&)> sink)
    : sink_{std::move(sink)} {
  add_host("manager");
  nodes[manager].ports[1].lid = 1;
}

SimulatedSubnet::Id SimulatedSubnet::add_node(std::string name, bool is_switch, unsigned ports) {
  Node& node = nodes.emplace_back(Node{std::move(name), is_switch, std::vector<Port>(ports + 1)});
  if (is_switch) node.ports[0] = {.state = 4, .planned_lid = ++last_lid_};
  for (unsigned port = 1; port <= ports && !is_switch; ++port)
    node.ports[port].planned_lid = ++last_lid_;
  return nodes.size() - 1;
}

SimulatedSubnet::Id SimulatedSubnet::add_switch(std::string name, unsigned ports) {
  return add_node(std::move(name), true, ports);
}

SimulatedSubnet::Id SimulatedSubnet::add_host(std::string name, unsigned ports) {
  return add_node(std::move(name), false, ports);
}

void SimulatedSubnet::link(Id a, unsigned a_port, Id b, unsigned b_port) {
  const auto plug = [&](Id id, unsigned number, Id peer, unsigned peer_port) {
    Port& port = nodes[id].ports.at(number);
    port.peer = peer;
    port.peer_port = peer_port;
    port.state = 2;
  };
  plug(a, a_port, b, b_port);
  plug(b, b_port, a, a_port);
}

void SimulatedSubnet::unlink(Id id, unsigned port) {
  Port& near = nodes[id].ports[port];
  near.state = nodes[near.peer].ports[near.peer_port].state = 1;
}

void SimulatedSubnet::send(const Envelope& envelope, const Segment& segment) {
  now += 5 * microsecond;
  Buffer frame = build_frame(envelope, segment);
  if (sink_) return sink_(now, frame);
  trace.push_back({now, std::move(frame), LinkType::infiniband});
}

void SimulatedSubnet::send(std::uint16_t slid, std::uint16_t dlid, const Buffer& mad) {
  const bool is_smp = (mad[1] & 0x7f) == 1;
  const std::uint32_t qp = is_smp ? 0 : 1;
  send({.wire = Wire::infiniband,
        .src = slid,
        .dst = dlid,
        .vl = static_cast<std::uint8_t>(is_smp ? 15 : 0)},
       {.opcode = op::ud + op::send_only,
        .dest_qp = qp,
        .psn = ++sent_ & 0xffffff,
        .payload = mad,
        .src_qp = qp});
}

void SimulatedSubnet::exchange(Id id, std::uint8_t method, std::uint16_t attribute,
                               std::uint32_t modifier, const Buffer& data, std::uint16_t status) {
  Buffer mad = build_mad(0x81, method, attribute, modifier, sent_);
  poke(mad, 6, 0x100 + nodes[id].exits.size(), 2);
  poke(mad, 32, 0xffff'ffff, 4);
  paste(mad, 129, nodes[id].exits);
  if (method == mad_set) paste(mad, 64, data);
  send(0xffff, 0xffff, mad);
  if (data.empty()) return;
  mad[3] = 0x81;
  poke(mad, 4, 0x8000 | status, 2);
  paste(mad, 64, data);
  paste(mad, 193, nodes[id].entries);
  send(0xffff, 0xffff, mad);
}

void SimulatedSubnet::trap(Id id, std::uint16_t number, const Buffer& details, bool repressed) {
  Buffer mad = build_mad(0x01, 0x05, 0x0002, 0, sent_);
  poke(mad, 64, 0x8100'0002, 4);
  poke(mad, 68, number, 2);
  poke(mad, 70, lid_of(id), 2);
  paste(mad, 74, details);
  send(lid_of(id), 1, mad);
  mad[3] = 0x07;
  if (repressed) send(1, lid_of(id), mad);
}

void SimulatedSubnet::link_trap(Id id, bool repressed) {
  Buffer details;
  put(details, lid_of(id), 2);
  trap(id, 128, details, repressed);
}

Buffer SimulatedSubnet::port_info(Id id, unsigned port) const {
  const Port& values = nodes[id].ports[port];
  Buffer data(64);
  poke(data, 16, values.lid, 2);
  poke(data, 18, values.sm_lid, 2);
  poke(data, 20, nodes[id].is_switch && port != 0 ? 0 : 0x0251'4868, 4);
  data[28] = nodes[id].entries.back();
  paste(data, 31,
        {2, values.state, static_cast<std::uint8_t>(values.state == 1 ? 0x20 : 0x50), values.lmc,
         0x40});
  data[62] = 0x40;
  return data;
}

void SimulatedSubnet::read_port(Id id, unsigned port) {
  exchange(id, mad_get, 0x15, port, port_info(id, port));
}

void SimulatedSubnet::set_port(Id id, unsigned port) {
  const Port& values = nodes[id].ports[port];
  if (!nodes[id].is_switch) take_route(values.peer, values.peer_port);
  exchange(id, mad_set, 0x15, port, port_info(id, port));
}

void SimulatedSubnet::take_route(Id from, unsigned port) {
  const Port& exit = nodes[from].ports[port];
  nodes[exit.peer].exits = nodes[from].exits + Buffer{static_cast<std::uint8_t>(port)};
  nodes[exit.peer].entries = nodes[from].entries + Buffer{exit.peer_port};
}

void SimulatedSubnet::discover() {
  found_.clear();
  std::vector<bool> known(nodes.size());
  std::vector<Id> queue{manager};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const Id from = queue[next];
    for (unsigned port = 1; port < nodes[from].ports.size(); ++port) {
      const Port exit = nodes[from].ports[port];
      if (exit.state == 1 || exit.peer == manager ||
          (from != manager && port == nodes[from].entries.back()))
        continue;
      Node& node = nodes[exit.peer];
      const std::pair earlier{node.exits, node.entries};
      take_route(from, port);
      Buffer info(64);
      paste(info, 0,
            {1, 1, static_cast<std::uint8_t>(node.is_switch ? 2 : 1),
             static_cast<std::uint8_t>(node.ports.size() - 1)});
      poke(info, 12, guid_of(exit.peer), 8);
      poke(info, 20, guid_of(exit.peer) + (node.is_switch ? 0 : exit.peer_port), 8);
      info[36] = exit.peer_port;
      exchange(exit.peer, mad_get, 0x11, 0, info);
      if (known[exit.peer] && node.is_switch) {
        std::tie(node.exits, node.entries) = earlier;
        continue;
      }
      known[exit.peer] = true;
      exchange(exit.peer, mad_get, 0x10, 0, Buffer(node.name.begin(), node.name.end()));
      found_.push_back({exit.peer, node.is_switch ? 0U : exit.peer_port});
      if (!node.is_switch) {
        read_port(exit.peer, exit.peer_port);
        continue;
      }
      queue.push_back(exit.peer);
      exchange(exit.peer, mad_get, 0x12, 0, Buffer(64));
      for (unsigned own = 0; own < node.ports.size(); ++own) read_port(exit.peer, own);
    }
  }
}

void SimulatedSubnet::assign_lids() {
  for (const auto [id, number] : found_) {
    Port& port = nodes[id].ports[number];
    if (port.lid == port.planned_lid && port.sm_lid == 1) continue;
    port.lid = port.planned_lid;
    port.sm_lid = 1;
    set_port(id, number);
  }
}

std::vector<unsigned> SimulatedSubnet::hops_to(Id target) const {
  std::vector<unsigned> hops(nodes.size(), out_of_reach);
  std::vector<Id> queue{target};
  hops[target] = 0;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const Port& port : nodes[queue[next]].ports) {
      if (port.state == 1 || !nodes[port.peer].is_switch || hops[port.peer] != out_of_reach)
        continue;
      hops[port.peer] = hops[queue[next]] + 1;
      queue.push_back(port.peer);
    }
  }
  return hops;
}

void SimulatedSubnet::route() {
  std::vector<Id> switches;
  for (const auto [id, number] : found_) {
    if (nodes[id].is_switch) switches.push_back(id);
  }
  unsigned top = 0;
  for (const Node& node : nodes) {
    for (const Port& port : node.ports) top = std::max(top, port.planned_lid + (1U << port.lmc));
  }
  const unsigned blocks = (top + 63) / 64;
  std::vector<Buffer> tables(nodes.size());
  for (const Id id : switches) tables[id].assign(std::size_t{blocks} * 64, no_port);

  Buffer choices;
  for (const Id target : switches) {
    std::vector<unsigned> lids;
    for (unsigned number = 0; number < nodes[target].ports.size(); ++number) {
      const Port& port = nodes[target].ports[number];
      if (number != 0 && (port.state == 1 || nodes[port.peer].is_switch)) continue;
      const Port& end = number == 0 ? port : nodes[port.peer].ports[port.peer_port];
      for (unsigned lid = end.planned_lid; lid < end.planned_lid + (1U << end.lmc); ++lid) {
        lids.push_back(lid);
        tables[target][lid] = number;
      }
    }
    const std::vector<unsigned> hops = hops_to(target);
    for (const Id id : switches) {
      choices.clear();
      for (unsigned number = 1; number < nodes[id].ports.size(); ++number) {
        const Port& port = nodes[id].ports[number];
        if (port.state != 1 && hops[port.peer] < hops[id]) choices.push_back(number);
      }
      for (const unsigned lid : lids) {
        if (!choices.empty()) tables[id][lid] = choices[lid % choices.size()];
      }
    }
  }

  for (const Id id : switches) std::swap(nodes[id].table, tables[id]);
  // Block by block across all switches, as OpenSM does.
  for (unsigned block = 0; block < blocks; ++block) {
    const std::ptrdiff_t at = std::ptrdiff_t{block} * 64;
    for (const Id id : switches) {
      const Buffer& old = tables[id];
      const bool same =
          old.size() > std::size_t{block} * 64 &&
          std::equal(old.begin() + at, old.begin() + at + 64, nodes[id].table.begin() + at);
      if (!same) write_block(id, block);
    }
  }
}

void SimulatedSubnet::write_block(Id id, unsigned block) {
  const auto first = nodes[id].table.begin() + std::ptrdiff_t{block} * 64;
  exchange(id, mad_set, 0x19, block, Buffer(first, first + 64));
}

void SimulatedSubnet::activate() {
  for (const auto [id, own] : found_) {
    for (unsigned number = 1; number < nodes[id].ports.size(); ++number) {
      if (nodes[id].ports[number].state != 2 || (own != 0 && number != own)) continue;
      nodes[id].ports[number].state = 4;
      set_port(id, number);
    }
  }
}

void SimulatedSubnet::sweep() {
  discover();
  assign_lids();
  route();
  activate();
  light_sweep();
}

void SimulatedSubnet::light_sweep() {
  for (const auto [id, number] : found_) {
    if (nodes[id].is_switch) exchange(id, mad_get, 0x12, 0, Buffer(64));
  }
}

void write_subnet_capture(const std::string& path, unsigned hosts) {
  constexpr unsigned half = 20;
  PcapFile file{path, LinkType::infiniband};
  SimulatedSubnet subnet{[&](Nanos time, const Buffer& frame) { file.write(time, frame); }};
  const unsigned leaves = (hosts + half - 1) / half;
  const unsigned pods = (leaves + half - 1) / half;
  const unsigned uplinks = (pods + 1) / 2;
  const auto add_switches = [&](const std::string& tier, unsigned count) {
    const SimulatedSubnet::Id first = subnet.nodes.size();
    for (unsigned i = 0; i < count; ++i) subnet.add_switch(tier + std::to_string(i), 2 * half);
    return first;
  };
  const auto leaf = add_switches("leaf", leaves);
  const auto spine = add_switches("spine", pods * half);
  const auto core = add_switches("core", uplinks * half);
  for (unsigned i = 0; i < hosts; ++i) {
    const auto host =
        i == 0 ? SimulatedSubnet::manager : subnet.add_host("node" + std::to_string(i) + " HCA-1");
    subnet.link(leaf + i / half, 1 + i % half, host, 1);
  }
  for (unsigned i = 0; i < leaves; ++i) {
    for (unsigned up = 0; up < half; ++up)
      subnet.link(leaf + i, half + 1 + up, spine + (i - i % half + up), 1 + i % half);
  }
  for (unsigned i = 0; i < pods * half; ++i) {
    for (unsigned up = 0; up < uplinks; ++up)
      subnet.link(spine + i, half + 1 + up, core + (i % half * uplinks + up), 1 + i / half);
  }
  subnet.sweep();
}

}  // namespace rdmascope::test
