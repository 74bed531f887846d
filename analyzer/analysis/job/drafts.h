// Connections while they are put together: first from their calls, and then with their data.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "analysis/job/connections.h"

namespace rdmascope::job {

using NamedLog = std::pair<StreamId, const StreamLog*>;

/// No receiver has more calls open on one connection.
inline constexpr std::size_t deepest_window = 64;

/// A connection while its data is being matched.
struct Draft {
  Connection connection;
  /// By transfer; null for a call that the capture missed.
  std::vector<const Call*> calls;
  std::vector<NamedLog> call_logs;
  std::vector<NamedLog> data_logs;
  std::size_t matched = 0;
  /// By stream, the data that answers calls from before the capture.
  std::vector<std::vector<const Delivery*>> early;
  /// Each of its QPs carries a piece of every transfer. Otherwise they take the transfers in turn.
  bool is_split = false;
  /// Its data may answer earlier calls than it was given.
  bool is_shifted = false;

  void fill(std::size_t index, const Delivery& piece) {
    Transfer& transfer = connection.transfers[index];
    const bool is_first = !transfer.has_data();
    matched += is_first ? 1 : 0;
    is_split |= !is_first;
    if (is_first || piece.first.time < transfer.data.time) transfer.data = piece.first;
    const auto latest = [&](Nanos& all, Nanos own) {
      all = own != 0 && (is_first || all != 0) ? std::max(all, own) : 0;
    };
    latest(transfer.data_end, piece.ended ? piece.last : 0);
    latest(transfer.data_acked, piece.acked);
    transfer.bytes += piece.bytes;
    connection.resent += piece.resent ? 1 : 0;
    connection.served = std::max(connection.served, index + 1);
  }
};

/// One for each ring of slots, whether or not it proves to be NCCL's.
std::vector<Draft> draft_connections(const StreamLogs& logs);
/// Gives each call the data that answers it.
void match_data(std::span<Draft> drafts, const StreamLogs& logs);

}  // namespace rdmascope::job
