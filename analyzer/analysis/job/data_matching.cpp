// Matches data with its call: by the buffer's address where that tells, and else by order.
#include <absl/container/btree_map.h>

#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "analysis/job/drafts.h"

namespace rdmascope::job {
namespace {

/// Finds a transfer by the address that its data is written to.
class BufferIndex {
 public:
  struct Use {
    std::uint64_t buffer;
    FrameNumber called;
    Draft* draft;
    std::uint32_t index;
    std::uint32_t size;
  };

  explicit BufferIndex(std::span<Draft* const> drafts) {
    for (Draft* draft : drafts) {
      for (std::uint32_t i = 0; i < draft->calls.size(); ++i) {
        if (const Call* call = draft->calls[i])
          buffers_[call->buffer].push_back({call->buffer, call->sent.frame, draft, i, call->size});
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
    auto use = std::ranges::upper_bound(uses, piece.first.frame, {}, &Use::called);
    for (int tries = 0; use != uses.begin() && tries < most_tries; ++tries) {
      --use;
      if (draft != nullptr && use->draft != draft) continue;
      // Only an empty piece can begin at a buffer's end.
      const std::uint64_t reach = piece.buffer - use->buffer + (piece.bytes != 0 ? 1 : 0);
      return reach <= (use->size != 0 ? use->size : usual_size) ? &*use : nullptr;
    }
    return nullptr;
  }

  /// The connection that has a buffer nearest to the data's, if that is near enough to be of one
  /// ring of buffers.
  Draft* nearest(const Delivery& piece) const {
    std::uint64_t least = 8 << 20;
    Draft* found = nullptr;
    const auto consider = [&](const auto& place) {
      const auto [low, high] = std::minmax(place->first, piece.buffer);
      if (high - low >= least) return;
      least = high - low;
      found = place->second[0].draft;
    };
    const auto above = buffers_.lower_bound(piece.buffer);
    if (above != buffers_.end()) consider(above);
    if (above != buffers_.begin()) consider(std::prev(above));
    return found;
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

/// A piece of data, or one that the capture missed before `seen`.
struct Turn {
  Nanos seen = 0;
  const Delivery* piece = nullptr;
};

/// Gives each piece in turn the next call. The first few may answer calls from before the capture,
/// and as few are passed over as leave no data ahead of its call.
void fill_in_turn(Draft& draft, std::span<const Turn> turns) {
  const std::vector<Transfer>& transfers = draft.connection.transfers;
  std::size_t called = 0;
  std::size_t uncalled = 0;
  // How far the calls were ahead of the data: at most before any gap, and at least since the last.
  std::ptrdiff_t most_before = PTRDIFF_MIN;
  std::optional<std::ptrdiff_t> least_since;
  for (std::size_t i = 0; i < turns.size(); ++i) {
    while (called < transfers.size() && transfers[called].call.time <= turns[i].seen) ++called;
    if (i + 1 > called + uncalled) uncalled = i + 1 - called;
    const auto ahead = static_cast<std::ptrdiff_t>(called - i);
    if (turns[i].piece == nullptr) least_since = PTRDIFF_MAX;
    if (least_since) least_since = std::min(*least_since, ahead);
    if (!least_since) most_before = std::max(most_before, ahead);
  }
  // Each gap is taken to hide one piece. If it hid more, the calls stay further ahead.
  if (least_since > most_before) draft.connection.reliable = false;
  // From mid-stream, any number of calls may have been open, so the indexes do not count the data.
  draft.is_shifted |= uncalled != 0 || draft.connection.earlier > 0U;
  std::vector<const Delivery*>& early = draft.early.emplace_back();
  for (std::size_t i = 0; i < turns.size(); ++i) {
    if (turns[i].piece == nullptr) continue;
    if (i < uncalled) early.push_back(turns[i].piece);
    if (i >= uncalled) draft.fill(i - uncalled, *turns[i].piece);
  }
}

void fill_by_order(Draft& draft) {
  draft.connection.matched_by_order = true;
  std::size_t count = 0;
  for (const auto& [id, log] : draft.data_logs) {
    count += log->deliveries.size();
    draft.is_shifted |= log->has_gaps;
  }
  const bool split = draft.data_logs.size() > 1 && 2 * count > 3 * draft.calls.size();
  std::vector<Turn> turns;
  for (const auto& [id, log] : draft.data_logs) {
    for (const Delivery& piece : log->deliveries) {
      if (piece.follows_missed) turns.push_back({piece.first.time});
      turns.push_back({piece.first.time, &piece});
    }
    if (split) fill_in_turn(draft, std::exchange(turns, {}));
  }
  std::ranges::stable_sort(turns, {}, &Turn::seen);
  if (!split) fill_in_turn(draft, turns);
}

/// Whether every call names the same buffer, so that an address tells only the connection.
bool has_one_buffer(const Draft& draft) {
  return draft.connection.paths.size() == 1 && draft.calls.size() > 1 &&
         std::ranges::all_of(draft.calls, [&](const Call* call) {
           return call == nullptr || call->buffer == draft.connection.receiver_memory;
         });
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
      if (paired != nullptr && std::ranges::any_of(log.deliveries, fits)) {
        own = paired;
      } else if (std::ranges::max(votes) == 0) {
        own = index.nearest(log.deliveries.back());
      }
      if (own == nullptr) continue;
    }
    if (has_one_buffer(*own)) {
      const auto fits = [&](const Delivery& piece) { return index.find(piece, own) != nullptr; };
      if (std::ranges::any_of(log.deliveries, fits)) own->data_logs.push_back(named);
      continue;
    }
    std::size_t next = 0;
    std::vector<const Delivery*> early;
    for (const Delivery& piece : log.deliveries) {
      const auto* use = index.find(piece, own);
      if (use == nullptr && next == 0) early.push_back(&piece);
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
    // All of a short stream may have been called for before the capture.
    const bool is_all_early =
        early.size() <= deepest_window && index.nearest(log.deliveries.back()) == own;
    if (next == 0 && !is_all_early) continue;
    own->data_logs.push_back(named);
    own->early.push_back(std::move(early));
  }
  for (Draft* draft : drafts) {
    if (has_one_buffer(*draft)) fill_by_order(*draft);
  }
}

/// For records of which the capture kept nothing.
void match_by_order(std::span<Draft* const> drafts, std::span<const NamedLog> data_logs) {
  std::vector<NamedLog> unpaired;
  for (const NamedLog& named : data_logs) {
    Draft* own = drafts.size() == 1 ? drafts[0] : paired_draft(*named.second, drafts);
    // A connection's further QPs write with the same key as its first.
    for (const auto& [id, sibling] : data_logs) {
      if (own == nullptr && sibling->rkey == named.second->rkey)
        own = paired_draft(*sibling, drafts);
    }
    (own != nullptr ? own->data_logs : unpaired).push_back(named);
  }
  // Both hosts open a job's QPs in the same order.
  std::vector<Draft*> unfed;
  std::ranges::copy_if(drafts, std::back_inserter(unfed),
                       [](const Draft* each) { return each->data_logs.empty(); });
  std::ranges::sort(unfed, {}, [](const Draft* each) { return each->call_logs[0].second->dst_qp; });
  std::ranges::sort(unpaired, {}, [](const NamedLog& each) { return each.second->dst_qp; });
  if (unfed.size() == unpaired.size()) {
    for (std::size_t i = 0; i < unfed.size(); ++i) unfed[i]->data_logs.push_back(unpaired[i]);
  } else if (!unpaired.empty()) {
    // Any of them may lack data that was in fact sent.
    for (Draft* draft : drafts) draft->connection.reliable = false;
  }
  for (Draft* draft : drafts) fill_by_order(*draft);
}

}  // namespace

void match_data(std::span<Draft> drafts, const StreamLogs& logs) {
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
}

}  // namespace rdmascope::job
