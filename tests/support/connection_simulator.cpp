#include "support/connection_simulator.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <utility>

namespace rdmascope::test {
namespace {

constexpr std::uint32_t simulated_mtu = 256;
constexpr Nanos simulated_timeout = 67 * millisecond;

/// One PSN of a connection's whole workload.
struct Slot {
  enum Kind { write, send, read, atomic } kind;
  bool first;
  bool last;
  std::uint32_t size;
  /// From this packet to the end of its message.
  std::uint32_t bytes_left;
  std::uint32_t message;
  bool sent = false;
  bool answered = false;
};

struct QueuePair {
  Envelope out;
  Envelope back;
  std::uint32_t number = 0;
  std::uint32_t first_psn = 0;
  std::vector<Slot> slots;
  std::size_t cursor = 0;
  std::size_t acked = 0;
  std::size_t expected = 0;
  bool nak_sent = false;
  bool sending = false;
  /// The requester has gone back for this PSN, and waits for it.
  std::size_t rewound_for = SIZE_MAX;
  std::uint64_t timer = 0;
  Nanos wire_free = 0;
};

class ConnectionSimulator {
 public:
  explicit ConnectionSimulator(const ConnectionScenario& scenario)
      : scenario_{scenario}, random_{scenario.seed}, spacing_{scenario.one_way_delay / 8} {}

  ConnectionLog run() {
    for (int index = 0; index < scenario_.connections; ++index) add_queue_pair(index);
    while (!events_.empty()) {
      auto event = events_.extract(events_.begin());
      now_ = event.key();
      event.mapped()();
    }
    return std::move(log_);
  }

 private:
  void after(Nanos delay, std::function<void()> action) {
    events_.emplace(now_ + delay, std::move(action));
  }
  bool lose(double share) {
    const bool lost = static_cast<double>(random_()) < share * std::mt19937::max();
    log_.losses += lost ? 1 : 0;
    return lost;
  }

  void add_queue_pair(int index) {
    QueuePair& qp = queue_pairs_.emplace_back();
    const bool alike = scenario_.identical_starts;
    qp.out = {.wire = scenario_.wire,
              .src = scenario_.requester,
              .dst = scenario_.responder,
              .src_port = static_cast<std::uint16_t>(0xc000 + (alike ? 0 : random_() % 0x4000))};
    qp.back = qp.out.reversed();
    qp.number = 0x100 + index;
    qp.first_psn = (alike ? 0 : random_()) + scenario_.psn_shift;
    for (int message = 0; message < scenario_.messages; ++message) {
      const auto kind = static_cast<Slot::Kind>(random_() % (scenario_.reads ? 4 : 2));
      std::uint32_t left = kind == Slot::atomic ? 0 : random_() % (6 * simulated_mtu);
      ++log_.messages;
      log_.payload_bytes += left;
      log_.read_bytes += kind == Slot::read ? left : 0;
      log_.largest_message = std::max(log_.largest_message, left);
      for (bool first = true; first || left != 0; first = false) {
        const std::uint32_t size = std::min(left, simulated_mtu);
        qp.slots.push_back(
            {kind, first, size == left, size, left, static_cast<std::uint32_t>(message)});
        left -= size;
      }
    }
    after(index * spacing_ / 3, [this, &qp] { wake(qp); });
  }

  void tap(Envelope envelope, const Segment& segment, std::uint16_t id, bool resend) {
    envelope.ip_id = scenario_.ip_ids ? id : 0;
    log_.trace.push_back(
        {second + now_, build_frame(envelope, segment), link_type_of(envelope.wire)});
    log_.resends += resend ? 1 : 0;
    log_.sequence_naks += segment.syndrome == 0x60 ? 1 : 0;
  }

  void wake(QueuePair& qp) {
    if (!std::exchange(qp.sending, true)) after(spacing_, [this, &qp] { send_next(qp); });
  }

  void send_next(QueuePair& qp) {
    qp.sending = false;
    qp.cursor = std::max(qp.cursor, qp.acked);
    if (qp.cursor == qp.slots.size() || qp.cursor >= qp.acked + scenario_.window) return;
    const std::size_t index = qp.cursor++;
    Slot& slot = qp.slots[index];
    while (slot.kind == Slot::read && !qp.slots[qp.cursor - 1].last) ++qp.cursor;
    const bool resend = slot.sent;
    for (std::size_t each = index; each < qp.cursor; ++each) qp.slots[each].sent = true;

    const int place = slot.first ? (slot.last ? 4 : 0) : slot.last ? 2 : 1;
    const int opcodes[] = {op::write_first + place, op::send_first + place, op::read_request,
                           op::fetch_add};
    const Segment segment{.opcode = static_cast<std::uint8_t>(opcodes[slot.kind]),
                          .dest_qp = qp.number,
                          .psn = static_cast<std::uint32_t>(qp.first_psn + index),
                          .size = slot.kind == Slot::read ? 0 : slot.size,
                          .ack_request = slot.last,
                          .dma_length = slot.bytes_left};
    const std::uint16_t id = ++qp.out.ip_id;
    if (!lose(scenario_.loss_before_tap)) {
      const bool sprayed = scenario_.skew != 0 && slot.message != 0;
      const Nanos detour = sprayed ? static_cast<Nanos>(random_()) % scenario_.skew : 0;
      after(scenario_.one_way_delay / 2 + detour,
            [this, &qp, segment, id, resend] { tap(qp.out, segment, id, resend); });
      if (!lose(scenario_.loss_after_tap))
        after(scenario_.one_way_delay + scenario_.skew, [this, &qp, index] { receive(qp, index); });
    }
    if (index == qp.acked) arm_timer(qp);
    wake(qp);
  }

  void arm_timer(QueuePair& qp) {
    after(simulated_timeout + 100 * scenario_.one_way_delay, [this, &qp, timer = ++qp.timer] {
      if (timer != qp.timer || qp.acked == qp.slots.size()) return;
      ++log_.timeouts;
      qp.cursor = qp.acked;
      wake(qp);
    });
  }

  void receive(QueuePair& qp, std::size_t index) {
    const Slot& slot = qp.slots[index];
    if (index > qp.expected) {
      if (!std::exchange(qp.nak_sent, true)) respond(qp, qp.expected, op::ack, 0x60);
      return;
    }
    std::size_t end = index + 1;
    while (slot.kind == Slot::read && !qp.slots[end - 1].last) ++end;
    const bool duplicate = index < qp.expected;
    qp.nak_sent &= duplicate;
    qp.expected = std::max(qp.expected, end);
    if (slot.kind == Slot::atomic) {
      respond(qp, index, op::atomic_ack);
    } else if (slot.kind != Slot::read) {
      if (slot.last || duplicate) respond(qp, qp.expected - 1, op::ack);
    } else {
      for (std::size_t each = index; each < end; ++each) {
        const bool last = each + 1 == end;
        respond(qp, each,
                each == index ? (last ? op::read_only : op::read_first)
                : last        ? op::read_last
                              : op::read_middle);
      }
    }
  }

  void respond(QueuePair& qp, std::size_t index, std::uint8_t opcode,
               std::uint8_t syndrome = 0x1f) {
    Slot& slot = qp.slots[index];
    const bool data = opcode < op::ack;
    const bool resend = data && std::exchange(slot.answered, true);
    const Slot& latest = qp.slots[std::max<std::size_t>(qp.expected, 1) - 1];
    const Segment segment{.opcode = opcode,
                          .dest_qp = qp.number + 0x1000,
                          .psn = static_cast<std::uint32_t>(qp.first_psn + index),
                          .size = data ? slot.size : 0,
                          .syndrome = syndrome,
                          .msn = latest.message + (latest.last ? 1 : 0)};
    qp.wire_free = std::max(qp.wire_free + spacing_ / 2, now_);
    const Nanos queued = qp.wire_free - now_;
    const std::uint16_t id = ++qp.back.ip_id;
    after(queued + scenario_.one_way_delay / 2,
          [this, &qp, segment, id, resend] { tap(qp.back, segment, id, resend); });
    if (lose(scenario_.response_loss)) return;
    after(queued + scenario_.one_way_delay, [this, &qp, index, opcode, syndrome] {
      complete(qp, index, opcode != op::ack, syndrome == 0x60);
    });
  }

  void complete(QueuePair& qp, std::size_t index, bool carries_result, bool nak) {
    const std::size_t before = qp.acked;
    const std::size_t through = nak ? index : index + 1;
    // A READ or an atomic is completed only by its own response.
    while (qp.acked < through &&
           (qp.slots[qp.acked].kind <= Slot::send || (carries_result && qp.acked == index)))
      ++qp.acked;
    if ((nak && index >= before) || (qp.acked < through && qp.rewound_for != qp.acked)) {
      qp.cursor = qp.rewound_for = qp.acked;
    }
    if (qp.acked != before) arm_timer(qp);
    wake(qp);
  }

  ConnectionScenario scenario_;
  std::mt19937 random_;
  Nanos spacing_;
  Nanos now_ = 0;
  std::multimap<Nanos, std::function<void()>> events_;
  std::deque<QueuePair> queue_pairs_;
  ConnectionLog log_;
};

}  // namespace

ConnectionLog simulate_connections(const ConnectionScenario& scenario) {
  return ConnectionSimulator{scenario}.run();
}

}  // namespace rdmascope::test
