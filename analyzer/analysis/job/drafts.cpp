#include "analysis/job/drafts.h"

#include <cstdlib>
#include <map>

#include "analysis/job/insert_sorted.h"

namespace rdmascope::job {
namespace {

constexpr std::uint64_t ring_bytes = std::uint64_t{256} * nccl::most_bytes;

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

}  // namespace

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

}  // namespace rdmascope::job
