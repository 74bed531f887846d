#include "analysis/job/connections.h"

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <cstdlib>
#include <map>
#include <span>
#include <tuple>

#include "analysis/job/helpers.h"

namespace rdmascope::job {
namespace {

using NamedLog = std::pair<StreamId, const StreamLog*>;

/// No receiver has more calls open on one connection.
constexpr std::size_t deepest_window = 64;
constexpr std::uint64_t ring_bytes = std::uint64_t{256} * nccl::most_bytes;

/// A connection while its data is being matched.
struct Draft {
  Connection connection;
  /// By transfer; null for a call that the capture missed.
  std::vector<const Call*> calls;
  std::vector<NamedLog> call_logs;
  std::vector<NamedLog> data_logs;
  std::size_t matched = 0;

  void fill(std::size_t index, const Delivery& piece) {
    Transfer& transfer = connection.transfers[index];
    const bool is_first = !transfer.has_data();
    matched += is_first ? 1 : 0;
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

/// Whether two streams take turns to fill one ring of slots, as those of merged NICs do.
bool take_turns(const StreamLog& a, const StreamLog& b) {
  if (!a.indexed || !b.indexed || a.step != b.step || a.tags != b.tags) return false;
  const Call& last_a = a.calls.back();
  const Call& last_b = b.calls.back();
  const auto apart = static_cast<std::int64_t>(last_a.number - last_b.number);
  const std::uint64_t stride = std::uint64_t{nccl::most_records} * a.layout->size;
  return apart % a.step != 0 && std::abs(apart) <= std::int64_t{deepest_window} &&
         (a.slot - b.slot - apart * stride) % (64 * stride) == 0 &&
         std::max(a.slot, b.slot) - std::min(a.slot, b.slot) < ring_bytes;
}

void lay_out_calls(Draft& draft) {
  Connection& connection = draft.connection;
  std::vector<const Call*> calls;
  for (const auto& [id, log] : draft.call_logs) {
    insert_sorted(connection.paths, HostPair{log->dst, log->src});
    connection.call_streams.push_back(id);
    for (const Call& call : log->calls) calls.push_back(&call);
  }
  if (draft.call_logs.size() > 1) std::ranges::sort(calls, {}, &Call::number);
  const StreamLog& log = *draft.call_logs[0].second;
  connection.tags = log.tags;
  connection.layout = log.layout;
  connection.sender_memory = log.slot;
  connection.receiver_memory = calls.back()->buffer;
  // A stream that takes turns with an unknown one stands for its own share of the transfers.
  const std::uint64_t step = draft.call_logs.size() == 1 ? std::max(log.step, 1U) : 1;
  if (log.indexed) connection.earlier = (calls[0]->number - 1) / step;
  std::size_t missed = 0;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const std::uint64_t rise = i == 0 ? 1 : (calls[i]->number - calls[i - 1]->number) / step;
    if (rise > 1 && missed + rise > calls.size() + deepest_window) {
      connection.reliable = false;
    } else if (rise > 1) {
      missed += rise - 1;
      draft.calls.resize(draft.calls.size() + rise - 1);
    }
    draft.calls.push_back(calls[i]);
  }
  connection.transfers.resize(draft.calls.size());
  for (std::size_t i = 0; i < draft.calls.size(); ++i) {
    if (const Call* call = draft.calls[i])
      connection.transfers[i] = {.call = call->sent, .call_acked = call->acked, .tag = call->tag};
  }
}

std::vector<Draft> draft_connections(const StreamLogs& logs) {
  std::vector<Draft> drafts;
  // By tag, the drafts that may yet be joined by another NIC's stream.
  std::map<std::uint32_t, std::vector<std::size_t>> sharing;
  for (const auto& [id, log] : logs) {
    if (log.calls.empty()) continue;
    std::size_t index = drafts.size();
    if (log.step > 1 && !log.tags.empty()) {
      std::vector<std::size_t>& others = sharing[log.tags[0]];
      for (const std::size_t other : others) {
        const auto fits = [&own = log](const NamedLog& each) {
          return take_turns(own, *each.second);
        };
        if (std::ranges::all_of(drafts[other].call_logs, fits)) index = other;
      }
      if (index == drafts.size()) others.push_back(index);
    }
    if (index == drafts.size()) drafts.emplace_back();
    drafts[index].call_logs.emplace_back(id, &log);
  }
  for (Draft& draft : drafts) lay_out_calls(draft);
  return drafts;
}

/// Finds a transfer by the address that its data is written to.
class BufferIndex {
 public:
  struct Use {
    std::uint64_t buffer;
    Nanos called;
    Draft* draft;
    std::uint32_t index;
    std::uint32_t size;
  };

  explicit BufferIndex(std::span<Draft* const> drafts) {
    for (Draft* draft : drafts) {
      for (std::uint32_t i = 0; i < draft->calls.size(); ++i) {
        if (const Call* call = draft->calls[i])
          buffers_[call->buffer].push_back({call->buffer, call->sent.time, draft, i, call->size});
      }
    }
    if (drafts.size() == 1) return;
    for (auto& [buffer, uses] : buffers_) std::ranges::stable_sort(uses, {}, &Use::called);
  }

  /// The latest call for that buffer before the data, of `draft` if one is given.
  const Use* find(const Delivery& piece, const Draft* draft) const {
    // A record whose size was cut off is taken for one of NCCL's default size.
    constexpr std::uint64_t usual_size = 1 << 20;
    constexpr int most_tries = 32;
    auto place = buffers_.upper_bound(piece.buffer);
    if (place == buffers_.begin()) return nullptr;
    const std::vector<Use>& uses = (--place)->second;
    auto use = std::ranges::upper_bound(uses, piece.first.time, {}, &Use::called);
    for (int tries = 0; use != uses.begin() && tries < most_tries; ++tries) {
      --use;
      if (draft != nullptr && use->draft != draft) continue;
      return piece.buffer - use->buffer <= (use->size != 0 ? use->size : usual_size) ? &*use
                                                                                     : nullptr;
    }
    return nullptr;
  }

 private:
  absl::btree_map<std::uint64_t, std::vector<Use>> buffers_;
};

/// The connection whose calls come from the QP that this data goes to.
Draft* paired_draft(const StreamLog& data, std::span<Draft* const> drafts) {
  for (Draft* draft : drafts) {
    for (const auto& [id, calls] : draft->call_logs) {
      if (calls->src == data.dst && (calls->src_qp == data.dst_qp || data.src_qp == calls->dst_qp))
        return draft;
    }
  }
  return nullptr;
}

void match_by_address(std::span<Draft* const> drafts, std::span<const NamedLog> data_logs) {
  const BufferIndex index{drafts};
  for (const NamedLog& named : data_logs) {
    const StreamLog& log = *named.second;
    // Connections between the same hosts may share buffers, so the stream's first pieces vote.
    Draft* own = drafts.size() == 1 ? drafts[0] : nullptr;
    if (own == nullptr) {
      std::vector<std::size_t> votes(drafts.size());
      for (std::size_t i = 0; i < std::min(log.deliveries.size(), 2 * deepest_window); ++i) {
        if (const auto* use = index.find(log.deliveries[i], nullptr))
          ++votes[std::ranges::find(drafts, use->draft) - drafts.begin()];
      }
      own = drafts[std::ranges::max_element(votes) - votes.begin()];
      Draft* paired = paired_draft(log, drafts);
      const auto fits = [&](const Delivery& piece) { return index.find(piece, paired) != nullptr; };
      if (paired != nullptr && std::ranges::any_of(log.deliveries, fits)) own = paired;
    }
    std::size_t next = 0;
    for (const Delivery& piece : log.deliveries) {
      const auto* use = index.find(piece, own);
      // A buffer's earlier call turns up again when the capture missed its latest.
      if (use == nullptr || use->index < next) continue;
      // Calls in a row for one buffer are served oldest first.
      std::size_t place = use->index;
      while (data_logs.size() <= drafts.size() && !log.has_gaps && place > next &&
             own->calls[place - 1] != nullptr && own->calls[place - 1]->buffer == use->buffer) {
        --place;
      }
      own->fill(place, piece);
      next = place + 1;
    }
    if (next != 0) own->data_logs.push_back(named);
  }
}

/// Gives each piece in turn the oldest call that is open.
void fill_in_order(Draft& draft, std::span<const Delivery* const> pieces) {
  const std::vector<Transfer>& transfers = draft.connection.transfers;
  std::size_t next = 0;
  for (const Delivery* piece : pieces) {
    if (next < transfers.size() && transfers[next].call.time <= piece->first.time)
      draft.fill(next++, *piece);
  }
}

/// For records of which the capture kept nothing.
void match_by_order(std::span<Draft* const> drafts, std::span<const NamedLog> data_logs) {
  for (const NamedLog& named : data_logs) {
    Draft* own = drafts.size() == 1 ? drafts[0] : paired_draft(*named.second, drafts);
    // A connection's further QPs write with the same key as its first.
    for (const auto& [id, sibling] : data_logs) {
      if (own == nullptr && sibling->rkey == named.second->rkey)
        own = paired_draft(*sibling, drafts);
    }
    if (own != nullptr) own->data_logs.push_back(named);
  }
  for (Draft* draft : drafts) {
    std::vector<const Delivery*> pieces;
    const auto add_pieces = [&](const StreamLog& log) {
      for (const Delivery& piece : log.deliveries) pieces.push_back(&piece);
    };
    std::size_t count = 0;
    for (const auto& [id, log] : draft->data_logs) {
      count += log->deliveries.size();
      draft->connection.reliable &= !log->has_gaps;
    }
    // Either each QP carries a piece of every transfer, or they take the transfers in turn.
    const bool split = 2 * count > 3 * draft->calls.size();
    for (const auto& [id, log] : draft->data_logs) {
      add_pieces(*log);
      if (split) fill_in_order(*draft, std::exchange(pieces, {}));
    }
    std::ranges::stable_sort(pieces, {}, [](const Delivery* piece) { return piece->first.time; });
    fill_in_order(*draft, pieces);
  }
}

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
  std::map<HostPair, std::pair<std::vector<Draft*>, std::vector<NamedLog>>> by_path;
  for (Draft& draft : drafts) {
    for (const HostPair& path : draft.connection.paths) by_path[path].first.push_back(&draft);
  }
  for (const auto& [id, log] : logs) {
    const auto found = by_path.find({log.src, log.dst});
    if (found != by_path.end() && !log.deliveries.empty())
      found->second.second.emplace_back(id, &log);
  }
  for (const auto& [path, both] : by_path) {
    const auto has_addresses = [](const Draft* each) {
      return each->connection.receiver_memory != 0;
    };
    if (std::ranges::any_of(both.first, has_addresses)) {
      match_by_address(both.first, both.second);
    } else {
      match_by_order(both.first, both.second);
    }
  }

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
