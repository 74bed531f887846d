#include "analysis/job/connections.h"

#include <absl/container/btree_set.h>

#include <map>

#include "analysis/job/drafts.h"

namespace rdmascope::job {
namespace {

/// Whether the evidence for one connection, without any other, is enough.
bool is_convincing(const Draft& draft) {
  constexpr std::size_t least_cut_transfers = 3;
  if (draft.connection.layout != nullptr) return draft.matched != 0;
  std::size_t pieces = 0;
  std::size_t unsized = 0;
  std::size_t sized = 0;
  for (const auto& [id, log] : draft.data_logs) {
    pieces += log->deliveries.size();
    unsized += log->unsized;
    sized += log->little_endian + log->big_endian;
  }
  const std::size_t calls = draft.calls.size();
  const bool in_step = draft.matched >= least_cut_transfers &&
                       2 * draft.matched + deepest_window / 4 >= calls &&
                       pieces <= (calls + deepest_window / 4) * draft.data_logs.size();
  return in_step && (draft.connection.receiver_memory != 0 || (sized != 0 && sized > unsized));
}

/// A host's QP, and the connection that it belongs to.
using Owners = std::map<std::pair<Address, std::uint32_t>, const Draft*>;

/// All of NCCL's QPs count their PSNs alike, so from mid-stream an ACK can be given to the wrong
/// one. The buffers' addresses tell which QPs really belong together.
bool acks_fit(const Draft& draft, const Owners& owners) {
  const auto fits = [&](const NamedLog& named) {
    const StreamLog& log = *named.second;
    const auto owner = log.src_qp ? owners.find({log.src, *log.src_qp}) : owners.end();
    return owner == owners.end() || owner->second == &draft;
  };
  return std::ranges::all_of(draft.call_logs, fits) && std::ranges::all_of(draft.data_logs, fits);
}

Connection finish(Draft& draft, const Owners& owners) {
  Connection& connection = draft.connection;
  for (const auto& [id, log] : draft.data_logs) connection.data_streams.push_back(id);
  connection.acks_fit = acks_fit(draft, owners);
  if (!connection.acks_fit) {
    for (Transfer& each : connection.transfers) each.call_acked = each.data_acked = 0;
  }
  const std::size_t holes = connection.served - draft.matched;
  const std::size_t open = connection.transfers.size() - connection.served;
  connection.reliable &= 4 * holes <= connection.served + 8 && open <= deepest_window;
  // One of a ring of buffers is offered again only after its data has come, seen or not.
  absl::btree_set<std::uint64_t> offered;
  for (std::size_t i = connection.served; i < draft.calls.size() && connection.reliable; ++i) {
    const Call* call = draft.calls[i];
    if (call != nullptr && call->buffer != 0 && !offered.insert(call->buffer).second)
      connection.reliable = offered.size() == 1;
  }
  return std::move(connection);
}

}  // namespace

std::vector<Connection> find_connections(const StreamLogs& logs) {
  std::vector<Draft> drafts = draft_connections(logs);
  match_data(drafts, logs);

  // A connection that has hardly begun counts if one of its hosts is known to run NCCL.
  absl::btree_set<Address> known;
  for (const Draft& draft : drafts) {
    if (!is_convincing(draft)) continue;
    for (const auto& [sender, receiver] : draft.connection.paths) known.insert({sender, receiver});
  }
  Owners owners;
  for (const Draft& draft : drafts) {
    for (const auto* named : {&draft.call_logs, &draft.data_logs}) {
      for (const auto& [id, log] : *named) owners[{log->dst, log->dst_qp}] = &draft;
    }
  }
  std::vector<Connection> connections;
  for (Draft& draft : drafts) {
    const auto [sender, receiver] = draft.connection.paths[0];
    const bool plausible =
        draft.connection.layout != nullptr || draft.matched != 0 ||
        (draft.calls.size() > 1 && draft.calls.size() <= deepest_window / 4) ||
        (known.contains(sender) && known.contains(receiver) && draft.calls.size() == 1);
    if (plausible && (known.contains(sender) || known.contains(receiver)))
      connections.push_back(finish(draft, owners));
  }
  return connections;
}

}  // namespace rdmascope::job
