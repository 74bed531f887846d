#pragma once

#include <cstdint>
#include <initializer_list>

#include "support/trace.h"

namespace rdmascope::test {

/// Healthy connections from eight clients to one server, one each millisecond: a handshake, a WRITE
/// of two packets, its ACK and a disconnect, in eight frames.
class ChurnLoad {
 public:
  explicit ChurnLoad(PcapFile& file) : file_{file} {}

  void run(std::uint32_t connections) {
    for (std::uint32_t index = 0; index < connections; ++index) {
      time_ = 1'800'000'000 * second + index * millisecond;
      connect(index);
    }
  }

 private:
  /// In the body of a CM message.
  struct Value {
    std::size_t offset;
    int size;
    std::uint32_t value;
  };

  void connect(std::uint32_t index) {
    const Envelope out{.src = static_cast<std::uint16_t>(2 + index % 8), .dst = 1};
    const Envelope back = out.reversed();
    const std::uint32_t client_qp = 0x100 + index % 0x400000;
    const std::uint32_t server_qp = client_qp + 0x400000;
    const std::uint32_t psn = index * 7919 & 0xffffff;
    const std::uint32_t client_id = index + 1;
    const std::uint32_t server_id = ~index;
    // The REQ gives the client's QP, the default P_Key, an MTU of 1024 and the traffic class.
    send_cm(out, 0x10,
            {{0, 4, client_id}, {32, 3, client_qp}, {48, 2, 0xffff}, {50, 1, 0x37}, {92, 1, 0x6a}});
    send_cm(back, 0x13, {{0, 4, server_id}, {4, 4, client_id}, {12, 3, server_qp}, {20, 3, psn}});
    send_cm(out, 0x14, {{0, 4, client_id}, {4, 4, server_id}});
    send(out, {.opcode = op::write_first,
               .dest_qp = server_qp,
               .psn = psn,
               .size = 1024,
               .dma_length = 1088});
    send(out, {.opcode = op::write_last,
               .dest_qp = server_qp,
               .psn = psn + 1,
               .size = 64,
               .ack_request = true});
    send(back, {.opcode = op::ack, .dest_qp = client_qp, .psn = psn + 1, .msn = 1});
    send_cm(out, 0x15, {{0, 4, client_id}, {4, 4, server_id}, {8, 3, server_qp}});
    send_cm(back, 0x16, {{0, 4, server_id}, {4, 4, client_id}});
  }

  void send_cm(const Envelope& envelope, std::uint16_t message,
               std::initializer_list<Value> values) {
    Buffer datagram{1, 7, 2, 3, 0, 0, 0, 0};
    put(datagram, ++datagrams_, 8);
    put(datagram, message, 2);
    constexpr std::size_t header_size = 24;
    datagram.resize(256);
    for (const auto& [offset, size, value] : values) {
      for (int i = 0; i < size; ++i)
        datagram[header_size + offset + i] = value >> 8 * (size - 1 - i);
    }
    send(envelope,
         {.opcode = op::ud | op::send_only, .dest_qp = 1, .psn = datagrams_, .payload = datagram});
  }

  void send(const Envelope& envelope, const Segment& segment) {
    file_.write(time_ += 10 * microsecond, build_frame(envelope, segment));
  }

  PcapFile& file_;
  Nanos time_ = 0;
  std::uint32_t datagrams_ = 0;
};

}  // namespace rdmascope::test
