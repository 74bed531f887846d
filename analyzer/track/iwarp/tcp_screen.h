#pragma once

#include <algorithm>
#include <cstdint>

#include "wire/iwarp/fpdu.h"
#include "wire/packet.h"

namespace rdmascope {

/// Says whether a segment of an unknown TCP connection deserves a closer look.
///
/// The start of every segment is tested, as senders align FPDUs when they can. Looking further in,
/// and following up weak leads, is paid from an allowance that grows with the traffic. So a small
/// capture is searched in full, and a large one by sample.
///
/// All hosts share the allowance, since one for each pair would cost every TCP segment a look-up.
/// Other traffic can therefore delay the discovery of a connection that shows no handshake and no
/// FPDU that is plainly aligned. It has no effect on a connection that is known to be iWARP.
class TcpScreen {
 public:
  bool admits(const Packet& packet) {
    const Bytes bytes = packet.payload();
    if (bytes.empty()) return false;
    if (bytes[0] == 'M' && mpa::may_be_startup(bytes)) [[unlikely]]
      return true;
    if (bytes.size() < Fpdu::shortest_head) return false;
    allowance_ = std::min(allowance_ + static_cast<std::int64_t>(bytes.size()), full);

    const bool after_marker =
        load_be32(bytes.data()) == 0 && bytes.size() >= mpa::marker_size + Fpdu::shortest_head;
    const std::uint8_t* head = bytes.data() + (after_marker ? mpa::marker_size : 0);
    if (may_start_fpdu(head)) [[unlikely]] {
      const bool strong = !ddp::Header{head + mpa::length_size}.tagged() ||
                          mpa::fpdu_size(load_be16(head)) == packet.payload_length;
      return strong || allowance_ > -overdraft / 2;
    }
    return allowance_ > 0 && search(bytes);
  }

  /// For work that has not found iWARP.
  void charge(std::size_t bytes) {
    allowance_ = std::max(allowance_ - static_cast<std::int64_t>(bytes) * price, -overdraft);
  }

 private:
  [[gnu::noinline]] bool search(Bytes bytes) {
    charge(bytes.size());
    return find_fpdu_start(bytes) + Fpdu::shortest_head <= bytes.size();
  }

  /// Bytes of traffic that pay for searching one.
  static constexpr std::int64_t price = 1024;
  static constexpr std::int64_t full = price * (4 << 20);
  static constexpr std::int64_t overdraft = price * (256 << 10);

  std::int64_t allowance_ = full;
};

}  // namespace rdmascope
