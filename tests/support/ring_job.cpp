#include "support/ring_job.h"

#include <cstring>
#include <vector>

#include "wire/nccl.h"

namespace rdmascope::test {
namespace {

constexpr std::uint32_t ring_data_qp = 0x100;
constexpr std::uint32_t ring_call_qp = 0x200;

std::uint64_t ring_buffer_of(std::uint32_t transfer) {
  return 0x7f00'0000'0000 + (std::uint64_t{transfer % 4} << 20);
}

Segment ring_call(const nccl::RecordLayout& layout, std::uint32_t rank, std::uint32_t transfer) {
  Buffer record(layout.size);
  const auto set = [&](std::size_t at, auto value) {
    std::memcpy(&record[at], &value, sizeof value);
  };
  set(0, ring_buffer_of(transfer));
  set(8, 1U << 20);
  set(layout.key_at, 0x77U);
  set(layout.count_at, 1U);
  set(layout.tag_at, rank);
  set(layout.index_at, transfer + 1);
  return {.opcode = op::write_only,
          .dest_qp = ring_call_qp,
          .psn = transfer,
          .payload = std::move(record),
          .ack_request = true,
          .address = 0x7e00'0000'0000 + std::uint64_t{transfer % 256} * 8 * layout.size,
          .dma_length = layout.size};
}

}  // namespace

void RingJob::run(const std::function<void(Nanos, const Envelope&, const Buffer&)>& emit) const {
  constexpr std::uint16_t late_rank = 1;
  Nanos now = 1'800'000'000 * second;
  std::uint32_t transfer = 0;
  // Each call sends one packet on every hop that `among` picks, one way or the other.
  const auto send = [&](auto among, bool forward, auto segment_for) {
    now += 2 * microsecond;
    for (std::uint16_t rank = 0; rank < ranks; ++rank) {
      if (!among(rank)) continue;
      const Envelope hop{.src = static_cast<std::uint16_t>(rank + 1),
                         .dst = static_cast<std::uint16_t>((rank + 1) % ranks + 1)};
      const Envelope envelope = forward ? hop : hop.reversed();
      emit(now, envelope, build_frame(envelope, segment_for(rank)));
    }
  };
  const auto acknowledge = [&](auto among, bool forward, std::uint32_t qp, std::uint32_t psn) {
    Segment ack{.opcode = op::ack, .dest_qp = qp, .psn = psn, .msn = transfer + 1};
    send(among, forward, [&](std::uint16_t) { return ack; });
  };
  const auto send_data = [&](auto among) {
    const std::uint32_t first_psn = transfer * packets_per_transfer;
    for (std::uint32_t index = 0; index < packets_per_transfer; ++index) {
      const bool last = index + 1 == packets_per_transfer;
      Segment data{.opcode = index == 0 ? (last ? op::write_only_immediate : op::write_first)
                             : last     ? op::write_last_immediate
                                        : op::write_middle,
                   .dest_qp = ring_data_qp,
                   .psn = first_psn + index,
                   .size = mtu,
                   .ack_request = last,
                   .address = ring_buffer_of(transfer),
                   .dma_length = packets_per_transfer * mtu};
      send(among, true, [&](std::uint16_t) { return data; });
    }
    acknowledge(among, false, ring_call_qp, first_psn + packets_per_transfer - 1);
  };

  const auto call = [&](auto among) {
    send(among, false, [&](std::uint16_t rank) {
      return ring_call(nccl::record_layouts[layout], rank, transfer);
    });
    acknowledge(among, true, ring_data_qp, transfer);
  };

  const Nanos length = Nanos{steps} * (packets_per_transfer + 3) * 2 * microsecond;
  for (std::uint32_t collective = 0; collective < collectives; ++collective) {
    transfer = collective * steps;
    call([](std::uint16_t) { return true; });
    // Each rank first takes the steps that need nothing from the late one, and then the rest.
    for (const bool after_late_rank : {false, true}) {
      for (std::uint32_t step = 0; step < steps; ++step) {
        const auto takes_it = [&](std::uint16_t rank) {
          const auto hops = static_cast<std::uint32_t>((rank + ranks - late_rank) % ranks);
          return (hops <= step) == after_late_rank;
        };
        transfer = collective * steps + step;
        send_data(takes_it);
        ++transfer;
        if (step + 1 < steps) call(takes_it);
      }
      now += after_late_rank ? length / 2 : 0;
    }
  }
}

}  // namespace rdmascope::test
