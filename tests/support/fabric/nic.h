#pragma once

#include <deque>
#include <map>
#include <vector>

#include "support/fabric/network.h"
#include "support/fabric/reaction_point.h"

namespace rdmascope::test::fabric {

/// A QP's or a TCP connection's data, in one direction. Both go back N on a loss.
struct Transfer {
  std::uint16_t id;
  std::uint16_t src;
  std::uint16_t dst;
  bool tcp;
  ReactionPoint limiter;

  // The sender's.
  Picos ready_at = 0;
  std::uint32_t next = 0;
  std::uint32_t highest = 0;
  std::uint32_t acknowledged = 0;
  /// Packets asked for by READs.
  std::uint32_t requested = 0;
  double window = 1'024;
  Picos last_progress = 0;
  bool timer_armed = false;

  // The receiver's.
  std::uint32_t expected = 0;
  std::uint32_t reads_posted = 0;
  bool nak_sent = false;
};

class Nic : public Device {
 public:
  Nic(World& world, std::uint16_t host, std::deque<Transfer>& transfers);

  Port& port() { return port_; }
  void start_sending(Transfer& transfer);
  void post_read(Transfer& transfer);
  void stop() { stopped_ = true; }

  void receive(Port& port, Parcel parcel) override;
  std::optional<Parcel> produce() override;

 private:
  Parcel parcel_for(const Transfer& transfer, Parcel::Kind kind, std::uint32_t psn);
  bool has_data(const Transfer& transfer) const;
  void on_data(Transfer& transfer, const Parcel& parcel);
  void on_answer(Transfer& transfer, const Parcel& parcel);
  void notify(const Transfer& transfer);
  void watch_for_timeout(Transfer& transfer);

  World& world_;
  std::uint16_t host_;
  std::deque<Transfer>& transfers_;
  Port port_;
  std::vector<Transfer*> sending_;
  std::size_t turn_ = 0;
  Picos wake_at_ = 0;
  std::uint16_t ip_id_ = 0;
  bool stopped_ = false;
  /// By transfer or by sender.
  std::map<int, Picos> next_cnp_;
};

}  // namespace rdmascope::test::fabric
