#include "analysis/job/connections.h"

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include <map>
#include <optional>
#include <span>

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

/// Puts the transfers that were called for before the capture ahead of the others.
void add_early_transfers(Draft& draft) {
  if (!draft.is_split && draft.early.size() > 1) {
    std::vector<const Delivery*>& all = draft.early[0];
    for (const auto& more : std::span{draft.early}.subspan(1))
      all.insert(all.end(), more.begin(), more.end());
    draft.early.resize(1);
    std::ranges::sort(all, {}, [](const Delivery* piece) { return piece->first.time; });
  }
  Connection& connection = draft.connection;
  std::size_t count = 0;
  for (const auto& pieces : draft.early) count = std::max(count, pieces.size());
  // No more can have been open than a receiver may post, or than it had posted.
  if (count > std::min<std::uint64_t>(deepest_window, connection.earlier.value_or(count))) {
    connection.reliable = false;
    return;
  }
  // Unless some later data follows on, calls that the capture lacks may still be open.
  draft.is_shifted |= count != 0 && draft.matched == 0;
  connection.transfers.insert(connection.transfers.begin(), count, {.called_earlier = true});
  draft.calls.insert(draft.calls.begin(), count, nullptr);
  connection.served += count;
  if (connection.earlier) *connection.earlier -= count;
  for (const auto& pieces : draft.early) {
    for (std::size_t i = 0; i < pieces.size(); ++i)
      draft.fill(count - pieces.size() + i, *pieces[i]);
  }
}

Connection finish(Draft& draft, const Owners& owners) {
  Connection& connection = draft.connection;
  for (const auto& [id, log] : draft.data_logs) connection.data_streams.push_back(id);
  if (draft.is_shifted) connection.earlier.reset();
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

/// Data that fits no call hides some of what its two hosts wait for.
void doubt_hosts_of_stray_data(std::span<Connection> connections, const StreamLogs& logs,
                               const absl::btree_set<Address>& known) {
  absl::flat_hash_set<StreamId> placed;
  for (const Connection& each : connections)
    placed.insert(each.data_streams.begin(), each.data_streams.end());
  absl::btree_set<Address> doubted;
  for (const auto& [id, log] : logs) {
    if (log.little_endian + log.big_endian > 1 && !placed.contains(id) && known.contains(log.src) &&
        known.contains(log.dst))
      doubted.insert({log.src, log.dst});
  }
  for (Connection& each : connections)
    each.reliable &=
        !doubted.contains(each.paths[0].first) && !doubted.contains(each.paths[0].second);
}

/// Where in a page the slot of its first transfer lies.
std::optional<std::uint64_t> first_slot_in_page(const Draft& draft) {
  constexpr std::uint64_t page = 4096;
  const StreamLog& log = *draft.call_logs[0].second;
  if (log.indexed || draft.is_shifted || (log.stride == 0 && draft.calls.size() > 1))
    return std::nullopt;
  return (log.slot - std::uint64_t{log.stride} * (draft.calls.size() - 1)) % page;
}

}  // namespace

std::vector<Connection> find_connections(const StreamLogs& logs) {
  std::vector<Draft> drafts = draft_connections(logs);
  match_data(drafts, logs);
  for (Draft& draft : drafts) add_early_transfers(draft);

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
  absl::btree_set<std::optional<std::uint64_t>> first_slots;
  for (Draft& draft : drafts) {
    const auto [sender, receiver] = draft.connection.paths[0];
    const bool plausible =
        draft.connection.layout != nullptr || draft.matched != 0 ||
        (draft.calls.size() > 1 && draft.calls.size() <= deepest_window / 4) ||
        (known.contains(sender) && known.contains(receiver) && draft.calls.size() == 1);
    if (!plausible || (!known.contains(sender) && !known.contains(receiver))) continue;
    first_slots.insert(first_slot_in_page(draft));
    connections.push_back(finish(draft, owners));
  }
  doubt_hosts_of_stray_data(connections, logs, known);
  // Every ring of slots begins at the same place in a page, so these have all got equally far.
  if (connections.size() > 1 && first_slots.size() == 1 && first_slots.begin()->has_value()) {
    for (Connection& each : connections) each.earlier = 0;
  }
  return connections;
}

}  // namespace rdmascope::job
