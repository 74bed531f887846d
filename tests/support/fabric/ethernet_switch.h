#pragma once

#include <array>
#include <deque>
#include <map>

#include "support/fabric/network.h"

namespace rdmascope::test::fabric {

/// Marks by egress queue, pauses by ingress port, and drops when either is full.
class EthernetSwitch : public Device {
 public:
  EthernetSwitch(World& world, int number)
      : world_{world}, mac_{0x020000000000U | (number + 1U) << 16} {}

  Port& add_port();
  void route(int host, Port& port) { routes_[host] = &port; }
  std::deque<Port>& ports() { return ports_; }

  void receive(Port& port, Parcel parcel) override;
  void on_sent(const Parcel& parcel) override;

 private:
  /// The timer that protects a priority; negative if it is lossy.
  int timer_of(int priority) const;
  /// Buffers are sized in time, and hold some packets at any speed.
  double threshold(Nanos time) const;

  World& world_;
  Mac mac_;
  std::deque<Port> ports_;
  std::deque<std::array<double, 9>> held_bytes_;
  std::map<int, Port*> routes_;
};

}  // namespace rdmascope::test::fabric
