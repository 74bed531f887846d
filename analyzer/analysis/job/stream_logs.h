// The messages of streams that behave as NCCL's do. They are matched only when the job is rebuilt,
// since a record may be acknowledged, and so be told, after the data that it called for.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "model/message.h"
#include "wire/nccl.h"

namespace rdmascope::job {

inline constexpr std::uint32_t no_tag = ~0U;

/// One clear-to-send.
struct Call {
  Moment sent;
  /// 0 if no ACK was seen.
  Nanos acked = 0;
  /// 0 if the capture cut it off.
  std::uint64_t buffer = 0;
  /// Its place among the calls of its connection, from an arbitrary start.
  std::uint64_t number = 0;
  std::uint32_t size = 0;
  std::uint32_t tag = no_tag;
};

/// What one QP carries in answer to a call: any plain WRITEs, and one with an immediate.
struct Delivery {
  Moment first;
  Nanos last = 0;
  /// 0 if no ACK was seen.
  Nanos acked = 0;
  std::uint64_t buffer = 0;
  std::uint32_t bytes = 0;
  /// Its last WRITE has been sent.
  bool ended = false;
  /// Some of it was lost and sent again.
  bool resent = false;
  /// The capture missed at least one whole delivery before it.
  bool follows_missed = false;
};

struct StreamLog {
  Address src;
  Address dst;
  std::uint32_t dst_qp = 0;
  std::optional<std::uint32_t> src_qp;
  /// Of the ring of slots, or of the first buffer.
  std::uint32_t rkey = 0;
  /// Whole messages may be missing.
  bool has_gaps = false;
  /// The last message had an immediate, and so ended a delivery.
  bool ended_cleanly = false;
  bool moved_in_window = true;
  /// From a message to its own ACK, the last time that one was seen.
  Nanos ack_delay = 0;

  // A stream carries either calls or deliveries.
  std::vector<Call> calls;
  const nccl::RecordLayout* layout = nullptr;
  /// The calls' numbers are NCCL's own.
  bool indexed = false;
  /// The address of the latest call's slot, which lies in the sender's memory.
  std::uint64_t slot = 0;
  /// From one slot to the next; 0 until two calls without an index have shown it.
  std::uint32_t stride = 0;
  /// The least rise from one call's number to the next. It is 2 where two NICs take turns.
  std::uint32_t step = 0;
  absl::InlinedVector<std::uint32_t, 2> tags;

  std::vector<Delivery> deliveries;
  /// How many immediates gave the data's size in each byte order, and how many in neither.
  std::uint32_t little_endian = 0;
  std::uint32_t big_endian = 0;
  std::uint32_t unsized = 0;
  std::uint32_t plain_writes = 0;

  /// False if NCCL would not have sent this message on this stream.
  bool add(const MessageEvent& message);
  std::size_t size() const { return calls.size() + deliveries.size(); }

 private:
  Nanos ack_time(const MessageEvent& message);
  bool add_call(const MessageEvent& message, const nccl::Record& record);
  bool add_data(const MessageEvent& message);
  std::optional<std::uint64_t> number_by_slot(const MessageEvent& message);
  void note_immediate(std::uint32_t immediate, std::uint32_t bytes);
};

/// In the order of their ids, so that what is rebuilt from them is the same in every run.
using StreamLogs = std::map<StreamId, const StreamLog&>;

}  // namespace rdmascope::job
