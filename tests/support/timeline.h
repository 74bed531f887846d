// A connection written as a network engineer would read it:
//   t.at(2us).a().write_only(102);
//   t.at(9us).b().ack(102);
#pragma once

#include <chrono>

#include "support/trace.h"

namespace rdmascope::test {

class Timeline {
 public:
  /// One end of the connection. Each call adds a packet, a nanosecond after the last.
  class End {
   public:
    Envelope envelope;
    std::uint32_t peer_qp = 0;
    std::uint16_t pkey = 0xffff;
    /// As Linux does over IPv4.
    bool numbers_packets = true;

    End& send(Segment segment);
    End& write_only(std::uint32_t psn, std::uint32_t size = 64);
    /// A WRITE of several packets of `mtu` bytes.
    End& write(std::uint32_t psn, std::uint32_t packets, std::uint32_t mtu = 1024);
    End& read(std::uint32_t psn, std::uint32_t length);
    /// The responses [from, to) of a READ that spans [first, end).
    End& read_responses(std::uint32_t first, std::uint32_t end, std::uint32_t from,
                        std::uint32_t to);
    End& ack(std::uint32_t psn, std::uint32_t msn = 0);
    End& nak(std::uint32_t psn, std::uint8_t syndrome = 0x60);
    /// A CM message with the given body.
    End& cm(std::uint16_t message, Buffer body);

   private:
    friend class Timeline;
    Timeline* timeline_ = nullptr;
  };

  explicit Timeline(Wire wire = Wire::roce_v2);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  Timeline& at(std::chrono::nanoseconds time);
  /// Host 1, QP 0x11.
  End& a() { return a_; }
  /// Host 2, QP 0x22.
  End& b() { return b_; }

  Trace trace;

 private:
  End a_;
  End b_;
  Nanos now_ = 0;
};

inline CaptureReport analyze(const Timeline& timeline, const Policy& policy = {}) {
  return analyze(timeline.trace, policy);
}

}  // namespace rdmascope::test
