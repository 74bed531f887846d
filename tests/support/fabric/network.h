// The simulator's clock, packets and ports.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <queue>
#include <random>
#include <vector>

#include "support/fabric/simulator.h"

namespace rdmascope::test::fabric {

/// Picoseconds, since a small frame at 400 Gb/s takes less than two nanoseconds.
using Picos = std::int64_t;
constexpr Picos picos(Nanos time) { return time * 1'000; }

/// The ninth timer of a port, which 802.3x PAUSE sets.
inline constexpr int whole_link = 8;

struct Parcel {
  enum class Kind : std::uint8_t { data, read_request, ack, nak, cnp, pause, lldp };

  Kind kind = Kind::data;
  bool tcp = false;
  std::uint8_t dscp = 0;
  std::uint8_t ecn = 0;
  std::uint8_t ttl = 64;
  /// For a pause, the one to be paused.
  std::uint8_t priority = 0;
  std::uint16_t src = 0;
  std::uint16_t dst = 0;
  std::uint16_t flow = 0;
  std::uint16_t ip_id = 0;
  /// Quanta; or the PFC bits that LLDP advertises.
  std::uint16_t value = 0;
  std::uint32_t psn = 0;
  std::uint32_t payload = 0;
  /// The switch port whose buffer holds it.
  int ingress = -1;

  std::uint32_t wire_bytes() const { return payload + 86; }
};

/// Packets in each WRITE or READ.
inline constexpr std::uint32_t message_packets = 16;

class World {
 public:
  explicit World(const Scenario& setup) : scenario{setup}, random_{setup.seed} {}

  Picos now() const { return now_; }
  void at(Picos time, std::function<void()> action);
  void run_until(Picos end);
  /// From 0 to 1, the same on every standard library.
  double uniform() { return random_() / 4294967296.0; }
  Picos time_for(double bytes) const {
    return static_cast<Picos>(8e12 * bytes / scenario.link_speed);
  }
  /// What the link carries in some time.
  double bytes_in(Nanos time) const { return scenario.link_speed / 8.0 * to_seconds(time); }

  const Scenario& scenario;
  std::uint64_t drops = 0;

 private:
  struct Event {
    Picos time;
    std::uint64_t order;
    std::uint32_t action;

    bool operator<(const Event& other) const {
      return time != other.time ? time > other.time : order > other.order;
    }
  };

  Picos now_ = 0;
  std::uint64_t scheduled_ = 0;
  std::priority_queue<Event> events_;
  std::vector<std::function<void()>> actions_;
  std::vector<std::uint32_t> free_actions_;
  std::mt19937 random_;
};

class Port;

class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual void receive(Port& port, Parcel parcel) = 0;
  /// Asked when a port is free and its queues are empty or paused.
  virtual std::optional<Parcel> produce() { return std::nullopt; }
  virtual void on_sent(const Parcel&) {}
};

/// One end of a link.
class Port {
 public:
  Port(World& world, Device& device, int port_index, Mac own_mac, Mac device_mac)
      : index{port_index}, mac{own_mac}, data_mac{device_mac}, world_{world}, device_{device} {}

  void enqueue(const Parcel& parcel);
  /// Sends a pause or LLDP frame ahead of all queues.
  void send_control(const Parcel& parcel);
  /// Keeps the peer paused, with a refresh at half time, until released.
  void hold_peer(int priority, bool held);
  void wake();
  bool is_paused(int priority) const;
  double queued_bytes(int priority) const { return queued_[priority]; }
  /// Ends the pauses that still run.
  void finish();

  const int index;
  /// The source of its pause and LLDP frames, and that of its routed packets.
  const Mac mac;
  const Mac data_mac;
  Port* peer = nullptr;
  /// Both ends of a tapped link log to it; the capture is taken at one.
  TapLog* log = nullptr;
  bool has_tap = false;
  bool obeys_pauses = true;

 private:
  struct Timer {
    Picos since = -1;
    Picos until = 0;
  };

  std::optional<Parcel> next();
  void arrive();
  void on_pause(const Parcel& parcel);
  void close_pause(Timer& timer);
  void refresh(int priority, std::uint64_t generation);
  void capture(const Parcel& parcel, const Port& from);

  World& world_;
  Device& device_;
  bool busy_ = false;
  std::deque<Parcel> control_;
  std::array<std::deque<Parcel>, 8> queues_;
  std::array<double, 8> queued_{};
  unsigned waiting_ = 0;
  int last_served_ = 0;
  std::deque<Parcel> incoming_;
  std::array<Timer, 9> timers_;
  /// Odd while the peer is held.
  std::array<std::uint64_t, 9> holds_{};
};

/// The first 128 bytes of a parcel as it leaves a port.
Record record_of(const Parcel& parcel, const Port& from, const Scenario& scenario);

}  // namespace rdmascope::test::fabric
