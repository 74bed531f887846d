#include "support/storage_load.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

namespace rdmascope::test {
namespace {

constexpr std::uint64_t storage_buffer_address = 0x10000;

void put_low_first(Buffer& buffer, std::size_t at, std::uint64_t value, int size) {
  for (int index = 0; index < size; ++index) buffer[at + index] = value >> (8 * index);
}

Buffer xdr_words(std::initializer_list<std::uint32_t> words) {
  Buffer buffer;
  for (const std::uint32_t word : words) put(buffer, word, 4);
  return buffer;
}

/// Each command has a key of its own, which is its number.
Buffer storage_request(const StorageLoad& load, std::uint32_t number, bool flushes) {
  if (load.nfs) {
    return xdr_words(
               {number, 1, 128, 0, 0, 1, 1, number, load.bytes, 0, storage_buffer_address, 0, 0}) +
           xdr_words(
               {number, 0, 2, 100003, 3, flushes ? 21U : 6U, 0, 0, 0, 0, 4, 7, 0, 0, load.bytes});
  }
  Buffer capsule(64);
  capsule[0] = flushes ? 0 : 2;
  capsule[1] = capsule[39] = 0x40;
  put_low_first(capsule, 2, number % load.depth, 2);
  put_low_first(capsule, 4, 1, 4);
  put_low_first(capsule, 24, storage_buffer_address, 8);
  put_low_first(capsule, 32, flushes ? 0 : load.bytes, 3);
  put_low_first(capsule, 35, number, 4);
  return capsule;
}

Buffer storage_reply(const StorageLoad& load, std::uint32_t number, std::uint32_t status) {
  if (load.nfs) return xdr_words({number, 1, 128, 0, 0, 0, 0, number, 1, 0, 0, 0, 0, status});
  Buffer completion(16);
  put_low_first(completion, 10, 1, 2);
  put_low_first(completion, 12, number % load.depth, 2);
  put_low_first(completion, 14, status << 1, 2);
  return completion;
}

}  // namespace

void StorageLoad::run(const std::function<void(Nanos, const Buffer&)>& write) const {
  struct End {
    Envelope envelope;
    std::uint32_t qp = 0;
    std::uint32_t psn = 0;
    std::uint32_t messages = 0;
  };
  std::vector<End> ends(2 * queues);
  for (std::uint32_t index = 0; index < ends.size(); ++index) {
    const Envelope there{.wire = wire, .src_port = static_cast<std::uint16_t>(0xc000 + index / 2)};
    ends[index] = {index % 2 == 0 ? there : there.reversed(), 0x100 + index, index * 100'003};
  }
  Nanos now = 1'800'000'000 * second;
  const auto emit = [&](End& from, const End& to, Segment segment) {
    segment.dest_qp = to.qp;
    ++from.envelope.ip_id;
    write(now += 200, build_frame(from.envelope, segment));
  };
  const auto request = [&](End& from, End& to, Segment segment) {
    segment.psn = from.psn++;
    segment.ack_request = segment.opcode == op::send_only;
    ++from.messages;
    emit(from, to, segment);
    if (segment.ack_request)
      emit(to, from, {.opcode = op::ack, .psn = segment.psn, .msn = from.messages});
  };

  for (std::uint64_t first = 0; first < commands; first += depth) {
    End& initiator = ends[first / depth % queues * 2];
    End& target = ends[first / depth % queues * 2 + 1];
    const std::uint64_t end = std::min(first + depth, commands);
    for (std::uint64_t number = first; number < end; ++number) {
      const bool flushes = last_flushes && number + 1 == commands;
      request(initiator, target,
              {.opcode = op::send_only, .payload = storage_request(*this, number, flushes)});
    }
    now += 20 * microsecond;
    for (std::uint64_t number = first; number < end; ++number) {
      const bool is_last = number + 1 == commands;
      const std::uint32_t status = is_last ? last_status : 0;
      now += is_last ? last_hold : 0;
      if (!is_last || (status == 0 && !last_flushes)) {
        request(target, initiator,
                {.size = bytes,
                 .address = storage_buffer_address,
                 .rkey = static_cast<std::uint32_t>(number),
                 .dma_length = bytes});
      }
      request(target, initiator,
              {.opcode = op::send_only, .payload = storage_reply(*this, number, status)});
    }
  }
}

Trace StorageLoad::trace() const {
  Trace records;
  run([&](Nanos time, const Buffer& frame) {
    records.push_back({time, frame, link_type_of(wire)});
  });
  return records;
}

}  // namespace rdmascope::test
