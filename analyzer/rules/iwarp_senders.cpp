#include "rules/iwarp_senders.h"

namespace rdmascope {

Finding about_senders(const Verdicts& out, const IwarpSenders& senders) {
  std::vector<StreamId> streams;
  for (const IwarpSender& sender : senders) {
    streams.push_back(sender.side->stream);
    // Its READ responses belong to its peer's stream.
    if (sender.side->fpdus_by_opcode[rdmap::read_response] != 0) {
      streams.push_back(sender.peer->stream);
    }
  }
  return out.about(senders[0].side->host, senders[0].peer->host, std::move(streams));
}

Finding about_their_peers(const Verdicts& out, const IwarpSenders& senders) {
  std::vector<StreamId> streams;
  for (const IwarpSender& sender : senders) streams.push_back(sender.peer->stream);
  return out.about(senders[0].peer->host, senders[0].side->host, std::move(streams));
}

TcpTrouble tcp_trouble_of(const IwarpSenders& senders) {
  TcpTrouble sum;
  for (const IwarpSender& sender : senders) {
    const TcpTrouble& tcp = sender.side->tcp;
    for (const auto events :
         {&TcpTrouble::resends, &TcpTrouble::needless_resends, &TcpTrouble::late_originals,
          &TcpTrouble::copies, &TcpTrouble::zero_windows, &TcpTrouble::capture_holes,
          &TcpTrouble::open_holes}) {
      (sum.*events).add(tcp.*events);
    }
    sum.lost_before_tap += tcp.lost_before_tap;
    sum.timeouts += tcp.timeouts;
    sum.already_received += tcp.already_received;
    sum.capture_missed_bytes += tcp.capture_missed_bytes;
    sum.unrecovered = sum.unrecovered || tcp.unrecovered;
    sum.window_stayed_closed = sum.window_stayed_closed || tcp.window_stayed_closed;
    add_time(sum.recovery_wait, tcp.recovery_wait);
    add_time(sum.timeout_wait, tcp.timeout_wait);
    add_time(sum.window_wait, tcp.window_wait);
  }
  return sum;
}

}  // namespace rdmascope
