// One RC connection with go-back-N recovery, over a line of capture points. It logs what it drops.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "support/trace.h"

namespace rdmascope::test {

struct Travelling {
  Envelope envelope;
  Segment segment;
  /// Counts the packets of its direction, from 0.
  int serial = 0;
  /// Added to its next hop.
  Nanos held = 0;

  bool is_request() const { return segment.opcode != op::ack; }
};

class PathSimulation {
 public:
  static constexpr Nanos start = 1'700'000'000 * second;

  Envelope envelope;
  int points = 2;
  std::uint32_t packets = 200;
  std::uint32_t first_psn = 0xffffc0;
  /// May change a packet as it crosses a segment; false drops it.
  std::function<bool(Travelling&, int segment)> network = [](Travelling&, int) { return true; };
  /// How many times a point records a packet.
  std::function<int(const Travelling&, int point)> tap = [](const Travelling&, int) { return 1; };

  /// By point.
  std::vector<Trace> traces;
  /// By segment, then 0 for requests and 1 for responses.
  std::vector<std::array<std::uint64_t, 2>> dropped;

  void run() {
    traces.assign(points, {});
    dropped.assign(points - 1, {});
    after(0, [this] { send_next(); });
    while (!events_.empty()) {
      auto event = events_.extract(events_.begin());
      now_ = event.key();
      event.mapped()();
    }
  }

 private:
  static constexpr std::uint32_t window = 16;
  static constexpr int most_retries = 5;

  void after(Nanos delay, std::function<void()> action) {
    events_.emplace(now_ + delay, std::move(action));
  }

  void send_next() {
    if (acknowledged_ == packets || retries_ > most_retries) return;
    if (now_ - last_progress_ > millisecond) {
      last_progress_ = now_;
      next_ = acknowledged_;
      if (++retries_ > most_retries) return;
    }
    if (next_ < std::min(packets, acknowledged_ + window)) {
      pass({envelope,
            {.psn = (first_psn + next_++) & 0xffffff,
             .size = 64,
             .ack_request = true,
             .dma_length = 64},
            requests_++},
           0);
    }
    after(2 * microsecond, [this] { send_next(); });
  }

  void pass(Travelling packet, int point) {
    for (int copies = tap(packet, point), i = 0; i < copies; ++i) {
      traces[point].push_back(
          {now_ + i, build_frame(packet.envelope, packet.segment), link_type_of(envelope.wire)});
    }
    const int next = point + (packet.is_request() ? 1 : -1);
    if (next == points) return receive_request(packet.segment);
    if (next < 0) return receive_response(packet.segment);
    if (network(packet, std::min(point, next))) {
      const Nanos delay = 5 * microsecond + std::exchange(packet.held, 0);
      after(delay, [this, packet, next] { pass(packet, next); });
    } else {
      ++dropped[std::min(point, next)][packet.is_request() ? 0 : 1];
    }
  }

  void receive_request(const Segment& request) {
    const std::uint32_t index = (request.psn - first_psn) & 0xffffff;
    const bool refuse = index > expected_;
    if (refuse && refused_) return;
    if (index >= expected_) refused_ = refuse;
    if (index == expected_) ++expected_;
    const Segment response{.opcode = op::ack,
                           .dest_qp = 0x11,
                           .psn = (first_psn + expected_ - (refuse ? 0 : 1)) & 0xffffff,
                           .syndrome = static_cast<std::uint8_t>(refuse ? 0x60 : 0x1f),
                           .msn = expected_};
    after(300, [this, response] {
      pass({envelope.reversed(), response, responses_++}, points - 1);
    });
  }

  void receive_response(const Segment& response) {
    if (response.msn > acknowledged_) {
      acknowledged_ = response.msn;
      last_progress_ = now_;
      retries_ = 0;
    }
    next_ = response.syndrome == 0x60 ? acknowledged_ : std::max(next_, acknowledged_);
  }

  std::multimap<Nanos, std::function<void()>> events_;
  Nanos now_ = start;
  Nanos last_progress_ = start;
  std::uint32_t next_ = 0;
  std::uint32_t acknowledged_ = 0;
  std::uint32_t expected_ = 0;
  int requests_ = 0;
  int responses_ = 0;
  int retries_ = 0;
  bool refused_ = false;
};

}  // namespace rdmascope::test
