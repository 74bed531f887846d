#pragma once

#include <cstdint>
#include <deque>
#include <random>
#include <vector>

#include "support/fabric/link_frames.h"
#include "support/trace.h"

namespace rdmascope::test {

struct LoadShape {
  std::uint64_t packets = 0;
  std::uint32_t connections = 1024;
  std::uint32_t snap_length = 128;
  /// The share of request packets lost after the tap.
  double loss = 1e-4;
  /// Packets in a row from one connection.
  std::uint32_t run_length = 1;
  /// Ports that each send a long pause every few thousand packets. No traffic is addressed to them,
  /// as in a mirror of many links, so any packet may be one that they paused.
  std::uint32_t pausers = 0;
};

/// WRITEs of 1 to 8 packets of 1 KB on 64 hosts. Each run comes from a connection chosen at
/// random; runs of one packet are the hardest order for a cache. Each message draws an ACK a few
/// packets later.
class RoceLoad {
 public:
  RoceLoad(const LoadShape& shape, PcapFile& file) : shape_{shape}, file_{file} {
    for (std::uint32_t index = 0; index < shape.connections; ++index) {
      Connection& connection = connections_.emplace_back();
      connection.envelope.src = 1 + index % 32;
      connection.envelope.dst = 101 + index / 32 % 32;
      connection.envelope.src_port = 0xc000 | (random_() & 0x3fff);
      connection.qp = 0x100 + index;
      connection.first_psn = random_();
      connection.message_packets = 1 << index % 4;
    }
  }

  void run() {
    Connection* connection = nullptr;
    std::uint64_t next_pause = 0;
    while (written_ < shape_.packets) {
      if (written_ % shape_.run_length == 0)
        connection = &connections_[random_() % connections_.size()];
      step(*connection);
      for (std::uint32_t port = 0; port < shape_.pausers && written_ >= next_pause; ++port)
        write(build_pfc_frame(0x040000000000 + port, 3, UINT16_MAX));
      if (written_ >= next_pause) next_pause = written_ + 1'800;
    }
  }
  std::uint64_t resent() const { return resent_; }

 private:
  static constexpr std::uint32_t mtu = 1024;
  /// Requests that a sender gets out before a response reaches it.
  static constexpr std::uint32_t response_lag = 6;

  struct Response {
    std::uint64_t due;
    std::uint32_t sequence;
    bool nak;
  };
  struct Connection {
    Envelope envelope;
    std::uint32_t qp = 0;
    std::uint32_t first_psn = 0;
    std::uint32_t message_packets = 1;
    std::uint32_t cursor = 0;
    std::uint32_t highest = 0;
    std::uint32_t expected = 0;
    std::uint64_t sent = 0;
    std::uint16_t response_id = 0;
    bool nak_sent = false;
    std::vector<Response> responses;
  };

  void step(Connection& c) {
    if (!c.responses.empty() && c.responses.front().due <= c.sent) {
      respond(c, c.responses.front());
      c.responses.erase(c.responses.begin());
      return;
    }
    const std::uint32_t sequence = c.cursor++;
    const bool first = sequence % c.message_packets == 0;
    const bool last = c.cursor % c.message_packets == 0;
    const bool again = sequence < c.highest;
    resent_ += again ? 1 : 0;
    c.highest = std::max(c.highest, c.cursor);
    c.envelope.ip_id = ++c.sent;
    write(build_frame(c.envelope, {.opcode = first  ? (last ? op::write_only : op::write_first)
                                             : last ? op::write_last
                                                    : op::write_middle,
                                   .dest_qp = c.qp,
                                   .psn = c.first_psn + sequence,
                                   .size = mtu,
                                   .ack_request = last,
                                   .dma_length = c.message_packets * mtu}));
    const bool resend_of_hole = c.nak_sent && sequence == c.expected;
    if (!resend_of_hole && static_cast<double>(random_()) < shape_.loss * std::mt19937::max())
      return;
    if (sequence == c.expected) {
      ++c.expected;
      c.nak_sent = false;
      if (last) c.responses.push_back({c.sent + response_lag, sequence, false});
    } else if (!std::exchange(c.nak_sent, true)) {
      c.responses.push_back({c.sent + response_lag, c.expected, true});
    }
  }

  void respond(Connection& c, const Response& response) {
    Envelope envelope = c.envelope.reversed();
    envelope.ip_id = ++c.response_id;
    write(build_frame(envelope, {.opcode = op::ack,
                                 .dest_qp = c.qp + 0x200000,
                                 .psn = c.first_psn + response.sequence,
                                 .syndrome = static_cast<std::uint8_t>(response.nak ? 0x60 : 0x1f),
                                 .msn = (response.sequence + 1) / c.message_packets}));
    if (response.nak) c.cursor = response.sequence;
  }

  void write(const Buffer& frame) {
    // 400 Gb/s, with Ethernet's 24 bytes of framing.
    picoseconds_ += static_cast<Nanos>(frame.size() + 24) * 20;
    file_.write(1'800'000'000 * second + picoseconds_ / 1000, frame);
    ++written_;
  }

  LoadShape shape_;
  PcapFile& file_;
  std::mt19937 random_{4791};
  std::vector<Connection> connections_;
  Nanos picoseconds_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t resent_ = 0;
};

}  // namespace rdmascope::test
