#include "support/fabric/simulator.h"

#include <deque>

#include "support/fabric/ethernet_switch.h"
#include "support/fabric/nic.h"

namespace rdmascope::test {
namespace fabric {
namespace {

class Simulation {
 public:
  explicit Simulation(const Scenario& scenario) : scenario_{scenario}, world_{scenario} {
    outcome_.taps.resize(scenario.ring ? ring_size : 2);
    if (scenario.ring) {
      build_ring();
    } else {
      build_incast();
    }
  }

  Outcome run() {
    if (scenario_.dcbx != DcbxForm::none) advertise();
    const Picos stop = picos(scenario_.duration + scenario_.receiver_stall);
    world_.at(stop, [this] {
      for (Nic& nic : nics_) nic.stop();
    });
    // What is under way may finish.
    world_.run_until(stop + picos(2 * millisecond));
    for (Port* port : tapped_) port->finish();
    outcome_.drops = world_.drops;
    return std::move(outcome_);
  }

 private:
  static constexpr int ring_size = 3;
  static constexpr int reads_outstanding = 16;

  static void connect(Port& a, Port& b) {
    a.peer = &b;
    b.peer = &a;
  }

  void tap(Port& port, TapLog& log) {
    port.has_tap = true;
    port.log = port.peer->log = &log;
    tapped_.insert(tapped_.end(), {&port, port.peer});
  }

  /// Hosts count from 1.
  Nic& add_host(EthernetSwitch& edge) {
    Nic& nic = nics_.emplace_back(world_, nics_.size() + 1, transfers_);
    Port& port = edge.add_port();
    connect(nic.port(), port);
    edge.route(static_cast<int>(nics_.size()), port);
    return nic;
  }

  void add_transfer(int src, int dst, bool tcp, Picos start) {
    Transfer& transfer = transfers_.emplace_back(
        Transfer{static_cast<std::uint16_t>(transfers_.size()), static_cast<std::uint16_t>(src),
                 static_cast<std::uint16_t>(dst), tcp, ReactionPoint{scenario_.dcqcn}});
    if (tcp) transfer.window = 16;
    world_.at(start, [this, &transfer] {
      nics_[transfer.src - 1].start_sending(transfer);
      for (int i = 0; i < reads_outstanding && scenario_.reads && !transfer.tcp; ++i) {
        nics_[transfer.dst - 1].post_read(transfer);
      }
    });
  }

  Picos random_start() {
    return picos(microsecond) + static_cast<Picos>(world_.uniform() * picos(scenario_.stagger));
  }

  void build_incast() {
    EthernetSwitch& edge = switches_.emplace_back(world_, 0);
    const int receiver = scenario_.senders + 1;
    for (int host = 1; host <= std::max(receiver, scenario_.tcp_sender.value_or(0)); ++host) {
      add_host(edge).port().obeys_pauses = scenario_.senders_obey_pauses;
    }
    for (int host = 1; host < receiver; ++host) {
      const Picos start = random_start();
      for (int qp = 0; qp < scenario_.qps_per_sender; ++qp)
        add_transfer(host, receiver, false, start);
    }
    if (scenario_.tcp_sender)
      add_transfer(*scenario_.tcp_sender, receiver, true, picos(scenario_.duration / 5));
    Port& last_hop = nics_[receiver - 1].port();
    tap(nics_[0].port(), outcome_.taps[0]);
    tap(last_hop, outcome_.taps[1]);
    if (scenario_.receiver_stall == 0) return;
    const Picos stall = picos(scenario_.duration / 3);
    const int priority = scenario_.data_dscp >> 3;
    world_.at(stall, [&last_hop, priority] { last_hop.hold_peer(priority, true); });
    world_.at(stall + picos(scenario_.receiver_stall),
              [&last_hop, priority] { last_hop.hold_peer(priority, false); });
  }

  /// Each switch has two hosts, and sends everything for the others clockwise.
  void build_ring() {
    constexpr int hosts = 2 * ring_size;
    for (int i = 0; i < ring_size; ++i) {
      EthernetSwitch& edge = switches_.emplace_back(world_, i);
      add_host(edge);
      add_host(edge);
    }
    for (int i = 0; i < ring_size; ++i) {
      Port& onward = switches_[i].add_port();
      connect(onward, switches_[(i + 1) % ring_size].add_port());
      tap(onward, outcome_.taps[i]);
      for (int host = 0; host < hosts; ++host) {
        if (host / 2 != i) switches_[i].route(host + 1, onward);
      }
    }
    for (int host = 0; host < hosts; ++host)
      add_transfer(host + 1, (host + 4) % hosts + 1, false, random_start());
  }

  void advertise() {
    for (Nic& nic : nics_)
      nic.port().send_control({.kind = Parcel::Kind::lldp, .value = scenario_.hosts_advertise});
    for (EthernetSwitch& device : switches_) {
      for (Port& port : device.ports())
        port.send_control({.kind = Parcel::Kind::lldp, .value = scenario_.switch_lossless});
    }
  }

  const Scenario& scenario_;
  World world_;
  std::deque<Transfer> transfers_;
  std::deque<Nic> nics_;
  std::deque<EthernetSwitch> switches_;
  std::vector<Port*> tapped_;
  Outcome outcome_;
};

}  // namespace
}  // namespace fabric

Outcome simulate(const Scenario& scenario) { return fabric::Simulation{scenario}.run(); }

}  // namespace rdmascope::test
