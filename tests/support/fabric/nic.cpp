#include "support/fabric/nic.h"

#include <algorithm>

#include "support/fabric/link_frames.h"

namespace rdmascope::test::fabric {

Nic::Nic(World& world, std::uint16_t host, std::deque<Transfer>& transfers)
    : world_{world},
      host_{host},
      transfers_{transfers},
      port_{world, *this, 0, host_mac(host), host_mac(host)} {}

void Nic::start_sending(Transfer& transfer) {
  sending_.push_back(&transfer);
  port_.wake();
}

void Nic::post_read(Transfer& transfer) {
  if (stopped_) return;
  port_.enqueue(
      parcel_for(transfer, Parcel::Kind::read_request, transfer.reads_posted++ * message_packets));
}

Parcel Nic::parcel_for(const Transfer& transfer, Parcel::Kind kind, std::uint32_t psn) {
  const Scenario& scenario = world_.scenario;
  const bool data = kind == Parcel::Kind::data;
  const std::uint8_t dscp = transfer.tcp                ? scenario.tcp_dscp
                            : kind == Parcel::Kind::cnp ? scenario.cnp_dscp
                                                        : scenario.data_dscp;
  return {.kind = kind,
          .tcp = transfer.tcp,
          .dscp = dscp,
          .ecn = static_cast<std::uint8_t>(scenario.ecn_capable && !transfer.tcp ? 2 : 0),
          .priority = static_cast<std::uint8_t>(dscp >> 3),
          .src = host_,
          .dst = data ? transfer.dst : transfer.src,
          .flow = transfer.id,
          .ip_id = ++ip_id_,
          .psn = psn,
          .payload = data ? scenario.mtu : 0};
}

bool Nic::has_data(const Transfer& transfer) const {
  if (world_.scenario.reads && !transfer.tcp) return transfer.next < transfer.requested;
  const bool finished =
      stopped_ && transfer.next >= transfer.highest && transfer.next % message_packets == 0;
  return !finished && transfer.next - transfer.acknowledged < transfer.window;
}

std::optional<Parcel> Nic::produce() {
  const Scenario& scenario = world_.scenario;
  const Picos now = world_.now();
  Picos soonest = 0;
  for (std::size_t tried = 0; tried < sending_.size(); ++tried) {
    Transfer& transfer = *sending_[turn_++ % sending_.size()];
    if (!has_data(transfer) ||
        port_.is_paused((transfer.tcp ? scenario.tcp_dscp : scenario.data_dscp) >> 3))
      continue;
    if (transfer.ready_at > now) {
      soonest = soonest == 0 ? transfer.ready_at : std::min(soonest, transfer.ready_at);
      continue;
    }
    if (transfer.next == transfer.acknowledged) transfer.last_progress = now;
    const Parcel parcel = parcel_for(transfer, Parcel::Kind::data, transfer.next++);
    transfer.highest = std::max(transfer.highest, transfer.next);
    transfer.ready_at = now + world_.time_for(parcel.wire_bytes() / transfer.limiter.rate(now));
    if (!transfer.timer_armed && (transfer.tcp || !scenario.reads)) watch_for_timeout(transfer);
    return parcel;
  }
  if (soonest != 0 && (wake_at_ <= now || soonest < wake_at_)) {
    world_.at(wake_at_ = soonest, [this] { port_.wake(); });
  }
  return std::nullopt;
}

void Nic::watch_for_timeout(Transfer& transfer) {
  const Picos timeout = picos(world_.scenario.ack_timeout);
  transfer.timer_armed = transfer.acknowledged != transfer.highest;
  if (!transfer.timer_armed) return;
  if (world_.now() >= transfer.last_progress + timeout) {
    transfer.next = transfer.acknowledged;
    transfer.last_progress = world_.now();
  }
  world_.at(transfer.last_progress + timeout, [this, &transfer] {
    watch_for_timeout(transfer);
    port_.wake();
  });
}

void Nic::receive(Port&, Parcel parcel) {
  Transfer& transfer = transfers_[parcel.flow];
  if (parcel.kind == Parcel::Kind::data) {
    on_data(transfer, parcel);
  } else if (parcel.kind == Parcel::Kind::read_request) {
    transfer.requested = parcel.psn + message_packets;
  } else if (parcel.kind != Parcel::Kind::cnp) {
    on_answer(transfer, parcel);
  } else if (world_.scenario.senders_react) {
    transfer.limiter.on_cnp(world_.now());
  }
  port_.wake();
}

void Nic::on_data(Transfer& transfer, const Parcel& parcel) {
  if (parcel.ecn == 3 && world_.scenario.receiver_notifies) notify(transfer);
  if (parcel.psn > transfer.expected) {
    if (!transfer.nak_sent)
      port_.enqueue(parcel_for(transfer, Parcel::Kind::nak, transfer.expected));
    transfer.nak_sent = true;
    return;
  }
  if (parcel.psn == transfer.expected) {
    ++transfer.expected;
    transfer.nak_sent = false;
  }
  if ((parcel.psn + 1) % (transfer.tcp ? 2 : message_packets) != 0) return;
  if (world_.scenario.reads && !transfer.tcp) return post_read(transfer);
  port_.enqueue(parcel_for(transfer, Parcel::Kind::ack, transfer.expected - 1));
}

void Nic::on_answer(Transfer& transfer, const Parcel& parcel) {
  const bool nak = parcel.kind == Parcel::Kind::nak;
  const std::uint32_t done = parcel.psn + (nak ? 0 : 1);
  if (done > transfer.acknowledged) {
    transfer.acknowledged = done;
    transfer.last_progress = world_.now();
  }
  transfer.next = nak ? transfer.acknowledged : std::max(transfer.next, transfer.acknowledged);
  if (transfer.tcp)
    transfer.window = nak ? std::max(transfer.window / 2, 16.0) : transfer.window + 1;
}

void Nic::notify(const Transfer& transfer) {
  const Dcqcn& dcqcn = world_.scenario.dcqcn;
  Picos& next = next_cnp_[dcqcn.paced_by_host ? transfer.src : transfer.id];
  if (world_.now() < next) return;
  next = world_.now() + picos(dcqcn.cnp_gap);
  port_.enqueue(parcel_for(transfer, Parcel::Kind::cnp, 0));
}

}  // namespace rdmascope::test::fabric
