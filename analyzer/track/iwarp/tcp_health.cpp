#include "track/iwarp/tcp_health.h"

#include <algorithm>

namespace rdmascope {
namespace {

/// A silence this long before a resend is a retransmission timeout; Linux waits at least twice
/// that.
constexpr Nanos timeout_silence = 100 * millisecond;
/// Where nothing else tells, a repeat within this is a copy, and a hole filled within that was a
/// detour.
constexpr Nanos longest_copy_delay = millisecond;
constexpr Nanos longest_detour = 10 * millisecond;
/// Linux holds an ACK back for about 40 ms.
constexpr Nanos shortest_ack_timer = 35 * millisecond;
constexpr Nanos longest_ack_delay = 60 * millisecond;
constexpr std::uint32_t fast_retransmit_acks = 3;
constexpr std::size_t most_unsettled_resends = 64;

/// Most stacks number a connection's IPv4 packets as they send them.
bool is_older_id(std::uint16_t id, std::uint16_t than) {
  return id != than && static_cast<std::uint16_t>(than - id) < 4096;
}

}  // namespace

TcpHealth::Verdict TcpHealth::on_data(const Packet& packet, const Piece& piece,
                                      const TcpReassembly& reassembly) {
  if (highest_ == 0) {
    highest_ = reassembly.next();
    newest_ip_id_ = packet.ip_id;
    last_sent_ = waiting_since_ = busy_since_ = packet.time;
  }
  ip_ids_vary_ = ip_ids_vary_ || packet.ip_id != newest_ip_id_;

  Verdict verdict;
  if (piece.offset >= highest_) {
    verdict = on_new_data(packet, piece);
  } else if (piece.offset < reassembly.first()) {
    // From before we began to follow the connection, so we cannot tell whether it is a repeat.
  } else if (reassembly.has_seen(piece.offset)) {
    verdict = on_repeat(packet, piece);
  } else if (const auto* overtaker = reassembly.held_after(piece.offset);
             overtaker == nullptr || is_late_original(packet, *overtaker)) {
    trouble_.late_originals.add(piece.moment);
    verdict.marks = mark::out_of_order;
  } else {
    add_resend(packet, piece, false);
    verdict.marks = mark::retransmission;
  }
  if ((verdict.marks & mark::duplicate) != 0) return verdict;
  if ((verdict.marks & mark::retransmission) != 0 && resends_.back().after_timeout) {
    verdict.marks |= mark::timeout;
  }
  if ((verdict.marks & mark::out_of_order) == 0) newest_ip_id_ = packet.ip_id;
  highest_ = std::max(highest_, piece.end());
  last_sent_ = packet.time;
  sent_.add({piece.moment, static_cast<std::uint32_t>(piece.offset),
             static_cast<std::uint16_t>(piece.length), packet.ip_id});
  return verdict;
}

TcpHealth::Verdict TcpHealth::on_new_data(const Packet& packet, const Piece& piece) {
  if (acknowledged_ == 0) {
    waiting_since_ = packet.time;
  } else if (piece.end() > acknowledged_) {
    if (acknowledged_ >= highest_) waiting_since_ = busy_since_ = packet.time;
    most_in_flight_ = std::max(most_in_flight_, piece.end() - acknowledged_);
    if (timed_end_ == 0) {
      timed_end_ = piece.end();
      timed_since_ = packet.time;
    }
  }
  return {piece.offset > highest_ ? std::uint16_t{mark::gap} : std::uint16_t{0}};
}

TcpHealth::Verdict TcpHealth::on_repeat(const Packet& packet, const Piece& piece) {
  const auto sequence = static_cast<std::uint32_t>(piece.offset);
  const auto holds_start = [&](const Sent& sent) { return sequence - sent.sequence < sent.length; };
  const Sent* earlier = sent_.newest(holds_start);
  const FrameNumber original = earlier != nullptr ? earlier->moment.frame : 0;

  bool is_copy = false;
  if (!ip_ids_vary_) {
    is_copy = earlier != nullptr && earlier->sequence == sequence &&
              earlier->length == static_cast<std::uint16_t>(piece.length) &&
              packet.time - earlier->moment.time < longest_copy_delay &&
              duplicate_acks_ < fast_retransmit_acks;
  } else if (earlier == nullptr) {
    is_copy = is_older_id(packet.ip_id, newest_ip_id_);
  } else {
    is_copy = sent_.newest([&](const Sent& sent) {
      return holds_start(sent) && sent.ip_id == packet.ip_id;
    }) != nullptr;
  }
  if (is_copy) {
    trouble_.copies.add(piece.moment);
    return {mark::duplicate, original};
  }
  if (earlier != nullptr && is_older_id(packet.ip_id, earlier->ip_id)) {
    // The original, overtaken by its own resend.
    excuse_resend(piece.offset, piece.end());
    trouble_.late_originals.add(piece.moment);
    return {mark::out_of_order};
  }
  // Keep-alives and probes of a closed window carry one byte, and repeat it.
  const bool keep_alive = piece.length == 1 && piece.end() == acknowledged_;
  const bool follows_probe = piece.offset + 1 == highest_ && piece.length > 1;
  if (keep_alive || follows_probe || window_closed_.frame != 0) return {};
  add_resend(packet, piece, true);
  return {mark::retransmission, original};
}

bool TcpHealth::is_late_original(const Packet& packet, const TcpReassembly::Held& overtaker) const {
  if (is_older_id(packet.ip_id, overtaker.stamp.ip_id)) return true;
  bool sent_later = is_older_id(overtaker.stamp.ip_id, packet.ip_id);
  if (const auto clock = TcpHeader{packet}.clock(); clock && overtaker.stamp.clock) {
    const auto ticks = static_cast<std::int32_t>(*clock - *overtaker.stamp.clock);
    if (ticks < 0) return true;
    sent_later = sent_later || ticks > 0;
  }
  // A resend needs a cause: duplicate ACKs, which a one-way capture hides, or a timer.
  if (sent_later && (duplicate_acks_ > 0 || acknowledged_ == 0)) return false;
  const Nanos delay = packet.time - overtaker.piece.moment.time;
  return duplicate_acks_ < fast_retransmit_acks && delay < longest_detour;
}

void TcpHealth::add_resend(const Packet& packet, const Piece& piece, bool original_seen) {
  if (resends_.size() == most_unsettled_resends) {
    settle(resends_.front(), trouble_);
    resends_.erase(resends_.begin());
  }
  const bool acknowledged = piece.end() <= acknowledged_;
  const Nanos silence = packet.time - last_sent_;
  const Nanos wait = acknowledged ? silence : packet.time - waiting_since_;
  resends_.push_back({piece.moment, piece.offset, piece.end(), std::max<Nanos>(wait, 0),
                      original_seen, std::min(silence, wait) >= timeout_silence, acknowledged});
  if (!acknowledged) waiting_since_ = packet.time;
  duplicate_acks_ = 0;
  timed_end_ = 0;
}

void TcpHealth::excuse_resend(std::uint64_t begin, std::uint64_t end) {
  const auto found = std::find_if(resends_.rbegin(), resends_.rend(), [&](const Resend& resend) {
    return resend.begin < end && begin < resend.end;
  });
  if (found != resends_.rend()) found->needless = true;
}

void TcpHealth::settle(const Resend& resend, TcpTrouble& trouble) {
  if (resend.needless && !resend.after_timeout) {
    trouble.needless_resends.add(resend.moment);
    return;
  }
  trouble.resends.add(resend.moment);
  trouble.lost_before_tap += resend.original_seen || resend.needless ? 0 : 1;
  trouble.already_received += resend.needless ? 1 : 0;
  trouble.timeouts += resend.after_timeout ? 1 : 0;
  add_time(resend.after_timeout ? trouble.timeout_wait : trouble.recovery_wait, resend.wait);
}

Nanos TcpHealth::on_ack(const Packet& packet, const TcpReassembly& reassembly) {
  const TcpHeader header{packet};
  const std::uint64_t offset = reassembly.locate(header.acknowledged());
  Nanos latency = -1;
  if (offset > acknowledged_) {
    if (timed_end_ != 0 && offset >= timed_end_) {
      latency = packet.time - timed_since_;
      if (latency >= 0) time_ack(packet);
      timed_end_ = 0;
    }
    if (acknowledged_ < highest_) add_time(busy_time_, packet.time - busy_since_);
    waiting_since_ = busy_since_ = packet.time;
    acknowledged_ = offset;
    last_ack_ = packet.moment();
    duplicate_acks_ = 0;
  } else if (offset == acknowledged_ && offset < highest_ && packet.payload_length == 0) {
    ++duplicate_acks_;
  }
  if (!resends_.empty()) {
    if (const auto twice = header.received_twice()) {
      excuse_resend(reassembly.locate(twice->begin), reassembly.locate(twice->end));
    }
  }
  if (offset == acknowledged_ && !header.reset() && !header.syn()) watch_window(packet);
  return latency;
}

void TcpHealth::time_ack(const Packet& packet) {
  const Nanos latency = packet.time - timed_since_;
  ack_latency_.add(latency);
  if (round_trip() == 0) return round_trips_.fill(latency);
  const Nanos excess = latency - round_trip();
  if (excess >= longest_ack_delay) return round_trips_.fill(latency);
  // This ACK may have waited for data to travel with, or for its timer.
  if (excess >= (packet.payload_length != 0 ? 0 : shortest_ack_timer)) return;
  std::shift_right(round_trips_.begin(), round_trips_.end(), 1);
  round_trips_[0] = latency;
}

void TcpHealth::watch_window(const Packet& packet) {
  const TcpHeader header{packet};
  if (header.window() == 0) {
    if (window_closed_.frame != 0 || header.fin()) return;
    window_closed_ = packet.moment();
    trouble_.zero_windows.add(window_closed_);
  } else if (window_closed_.frame != 0) {
    add_time(trouble_.window_wait, packet.time - window_closed_.time);
    trouble_.zero_windows.span.include(packet.moment());
    window_closed_ = {};
    waiting_since_ = last_sent_ = packet.time;
  }
}

void TcpHealth::on_hole(const Piece& hole, Moment next) {
  if (hole.end() > acknowledged_) {
    trouble_.open_holes.add(next);
    return;
  }
  trouble_.capture_holes.add(next);
  trouble_.capture_missed_bytes += hole.length;
}

void TcpHealth::on_reset(std::uint64_t offset, Moment moment) {
  // Nothing will acknowledge what was sent just before. A FIN takes one sequence number.
  if (highest_ != 0 && offset > std::max(highest_, acknowledged_) + 1)
    trouble_.open_holes.add(moment);
}

void TcpHealth::describe_open(TcpTrouble& trouble, Moment end,
                              const TcpReassembly& reassembly) const {
  for (const Resend& resend : resends_) settle(resend, trouble);
  trouble.unrecovered = acknowledged_ != 0 && !resends_.empty() && resends_.back().after_timeout &&
                        resends_.back().end > acknowledged_;
  if (window_closed_.frame != 0) {
    add_time(trouble.window_wait, end.time - window_closed_.time);
    trouble.zero_windows.span.include(end);
    trouble.window_stayed_closed = true;
  }
  // A FIN takes one sequence number.
  const std::uint64_t next = reassembly.next();
  if (highest_ != 0 && acknowledged_ > next + 1) {
    trouble.capture_holes.add(last_ack_);
    trouble.capture_missed_bytes += acknowledged_ - next;
  }
}

void TcpHealth::start_window(Moment last) {
  trouble_ = {};
  resends_.clear();
  most_in_flight_ = 0;
  busy_time_ = 0;
  busy_since_ = std::max(busy_since_, last.time);
  if (window_closed_.frame == 0) return;
  window_closed_ = last;
  trouble_.zero_windows.add(last);
}

}  // namespace rdmascope
