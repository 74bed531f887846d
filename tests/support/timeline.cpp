#include "support/timeline.h"

namespace rdmascope::test {

Timeline::Timeline(Wire wire) {
  a_.envelope.wire = wire;
  a_.envelope.ip_id = 100;
  b_.envelope = a_.envelope.reversed();
  a_.peer_qp = 0x22;
  b_.peer_qp = 0x11;
  a_.timeline_ = b_.timeline_ = this;
}

Timeline& Timeline::at(std::chrono::nanoseconds time) {
  now_ = time.count();
  return *this;
}

Timeline::End& Timeline::End::send(Segment segment) {
  if (segment.dest_qp != 1) segment.dest_qp = peer_qp;
  segment.pkey = pkey;
  envelope.ip_id += numbers_packets ? 1 : 0;
  timeline_->trace.push_back(
      {second + timeline_->now_++, build_frame(envelope, segment), link_type_of(envelope.wire)});
  return *this;
}

Timeline::End& Timeline::End::write_only(std::uint32_t psn, std::uint32_t size) {
  return send({.opcode = op::write_only, .psn = psn, .size = size, .ack_request = true});
}

Timeline::End& Timeline::End::write(std::uint32_t psn, std::uint32_t packets, std::uint32_t mtu) {
  for (std::uint32_t i = 0; i < packets; ++i) {
    const bool last = i + 1 == packets;
    send({.opcode = i == 0 ? op::write_first
                    : last ? op::write_last
                           : op::write_middle,
          .psn = psn + i,
          .size = mtu,
          .ack_request = last,
          .dma_length = packets * mtu});
  }
  return *this;
}

Timeline::End& Timeline::End::read(std::uint32_t psn, std::uint32_t length) {
  return send({.opcode = op::read_request, .psn = psn, .dma_length = length});
}

Timeline::End& Timeline::End::read_responses(std::uint32_t first, std::uint32_t end,
                                             std::uint32_t from, std::uint32_t to) {
  for (std::uint32_t psn = from; psn < to; ++psn) {
    const bool last = psn + 1 == end;
    send({.opcode = psn == first ? (last ? op::read_only : op::read_first)
                    : last       ? op::read_last
                                 : op::read_middle,
          .psn = psn,
          .size = 1024});
  }
  return *this;
}

Timeline::End& Timeline::End::ack(std::uint32_t psn, std::uint32_t msn) {
  return send({.opcode = op::ack, .psn = psn, .msn = msn});
}

Timeline::End& Timeline::End::nak(std::uint32_t psn, std::uint8_t syndrome) {
  return send({.opcode = op::ack, .psn = psn, .syndrome = syndrome});
}

Timeline::End& Timeline::End::cm(std::uint16_t message, Buffer body) {
  Buffer datagram = from_hex("01070203 00000000 00000000 00000001");
  put(datagram, std::uint64_t{message} << 48, 8);
  body.resize(232);
  const auto psn = static_cast<std::uint32_t>(timeline_->trace.size());
  return send(
      {.opcode = op::ud | op::send_only, .dest_qp = 1, .psn = psn, .payload = datagram + body});
}

}  // namespace rdmascope::test
