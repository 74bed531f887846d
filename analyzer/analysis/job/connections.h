// Matches each clear-to-send with its data, over however many QPs and NICs they take.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "analysis/job/stream_logs.h"

namespace rdmascope::job {

/// One call and its data. Each time is 0 if the capture lacks it.
struct Transfer {
  Moment call;
  Nanos call_acked = 0;
  Moment data;
  /// The last packet of the data, once all of it has been sent.
  Nanos data_end = 0;
  Nanos data_acked = 0;
  std::uint32_t bytes = 0;
  std::uint32_t tag = no_tag;
  /// Its call came before the capture began.
  bool called_earlier = false;

  bool has_call() const { return call.frame != 0; }
  bool has_data() const { return data.frame != 0; }
  // The capture point may lie far from either end, and only an ACK proves arrival.
  Nanos call_arrival() const { return std::max(call.time, call_acked); }
  Nanos arrival() const { return std::max({data.time, data_end, data_acked}); }
};

/// One of NCCL's connections, which carries data one way.
struct Connection {
  /// More than one where a rank merges NICs.
  absl::InlinedVector<HostPair, 1> paths;
  absl::InlinedVector<StreamId, 1> call_streams;
  absl::InlinedVector<StreamId, 1> data_streams;
  absl::InlinedVector<std::uint32_t, 2> tags;
  const nccl::RecordLayout* layout = nullptr;
  /// An address in the memory of each end's process; the second is 0 if it was cut off.
  std::uint64_t sender_memory = 0;
  std::uint64_t receiver_memory = 0;
  /// How many transfers came before the first of these. Where the records do not say, it is 0 if
  /// all connections seem to begin alike.
  std::optional<std::uint64_t> earlier;
  /// In order, with a place for each that the capture missed.
  std::vector<Transfer> transfers;
  /// The transfers up to the last that has data. The rest are open.
  std::size_t served = 0;
  /// How many of those needed a resend.
  std::size_t resent = 0;
  /// No address tied data to its call, so the count of open calls may be too low.
  bool matched_by_order = false;
  /// False if its streams were paired with the ACKs of others, whose times are then left out.
  bool acks_fit = true;
  /// The capture shows enough of it for a missing transfer to mean something.
  bool reliable = true;
};

/// Only those that are NCCL's beyond reasonable doubt.
std::vector<Connection> find_connections(const StreamLogs& logs);

}  // namespace rdmascope::job
