#include "run/watch/waits.h"

#include <algorithm>
#include <any>
#include <vector>

#include "analysis/job/job_facts.h"
#include "analysis/storage/storage_facts.h"

namespace rdmascope::watch {
namespace {

/// By default, the most patient of those rules waits for 10 s.
bool is_young(Nanos wait) { return wait > millisecond && wait < 11 * second; }

bool requests_wait(const Facts& facts, Nanos now) {
  return std::ranges::any_of(facts.transport.backlogs, [&](const auto& entry) {
    const Backlog& backlog = entry.second;
    return backlog.demand_count != 0 &&
           is_young(now - std::max(backlog.demands.first.time, backlog.last_progress));
  });
}

/// A busy queue always has commands outstanding, so only its latest counts.
bool commands_wait(const Facts& facts, Nanos now) {
  const auto* found = facts.find<storage::StorageFacts>();
  return found != nullptr && std::ranges::any_of(found->pairs, [&](const auto& entry) {
           const auto& waiting = entry.second.waiting;
           return !waiting.empty() && is_young(now - waiting.back().command.span.first.time);
         });
}

bool collectives_wait(const Facts& facts) {
  const auto* found = facts.find<job::JobFacts>();
  return found != nullptr && std::ranges::any_of(found->jobs, [](const job::Job& each) {
           return each.standstill && is_young(each.standstill->silence);
         });
}

}  // namespace

bool has_young_wait(const Facts& facts, Nanos now) {
  return requests_wait(facts, now) || commands_wait(facts, now) || collectives_wait(facts);
}

void excuse_waits(Facts& facts, Nanos blind_until) {
  for (auto& [stream, backlog] : facts.transport.backlogs) {
    if (backlog.demands.last.time <= blind_until) backlog.demand_count = 0;
  }
  for (std::any& conclusion : facts.conclusions) {
    if (auto* commands = std::any_cast<storage::StorageFacts>(&conclusion)) {
      for (auto& [key, pair] : commands->pairs) {
        std::erase_if(pair.waiting, [&](const storage::Unanswered& each) {
          return each.command.span.first.time <= blind_until;
        });
      }
    } else if (auto* found = std::any_cast<job::JobFacts>(&conclusion)) {
      for (job::Job& each : found->jobs) {
        if (each.end <= blind_until) each.standstill.reset();
      }
    }
  }
}

}  // namespace rdmascope::watch
