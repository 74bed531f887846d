#include <algorithm>

#include "base/add_distinct.h"
#include "rules/storage/held_commands.h"

namespace rdmascope::rules {
namespace {

/// The commands of one pair that took too long.
struct SlowCommands {
  storage::CommandTally tally;
  std::vector<std::string> operations;
  /// The least latency that counted.
  Nanos least = latest_time;
  /// Some are slow beyond what their kind of work excuses.
  bool is_fault = false;
};

SlowCommands slow_commands(const storage::PairFacts& pair, const Verdicts& out) {
  const Nanos slow = storage::duration_threshold(out, "min_latency_s");
  SlowCommands found;
  for (const storage::LikeCommands& like : pair.like_commands) {
    const bool lengthy = like.operation->kind == storage::Operation::lengthy;
    Nanos limit = slow;
    if (!lengthy && static_cast<double>(like.latencies.count()) >= out.threshold("min_commands")) {
      const double far =
          out.threshold("outlier_ratio") * to_seconds(like.latencies.percentile(0.5));
      if (far < to_seconds(slow)) {
        limit = std::min(slow, std::max(static_cast<Nanos>(far * second),
                                        storage::duration_threshold(out, "min_outlier_s")));
      }
    }
    const auto first = like.by_latency.lower_bound(limit);
    if (first == like.by_latency.end()) continue;
    const storage::CommandTally tally = like.at_least(limit);
    constexpr std::uint64_t many_lengthy = 3;
    found.is_fault = found.is_fault || !lengthy || tally.count >= many_lengthy ||
                     tally.worst.latency() >= storage::duration_threshold(out, "min_lengthy_s");
    found.tally.add(tally);
    found.least = std::min(found.least, first->first);
    found.operations.emplace_back(like.operation->name);
  }
  sort_distinct(found.operations);
  return found;
}

/// A capture ends with its last frame, so a hang that nothing follows looks like a capture that was
/// stopped at that moment.
void doubt_last_commands(const storage::StorageFacts& all, Verdicts& out) {
  const auto is_held = [](const storage::Unanswered& each) {
    return each.delivered && each.ended.frame == 0 && each.waited < second;
  };
  for (const auto& [key, pair] : all.pairs) {
    if (pair.waiting.empty() || !std::ranges::all_of(pair.waiting, is_held)) continue;
    return out.inconclusive(fmt::format(
        "{} had held {} for up to {} at the capture's last frame. If I/O hung then, capture again "
        "with a ping running, so that frames show how long.",
        out.host(key.target), counted(pair.waiting.size(), "command"),
        human_duration(pair.waiting.front().waited)));
  }
}

void check_slow_storage(const Facts& facts, const Policy&, Verdicts& out) {
  const auto* all = facts.find<storage::StorageFacts>();
  if (all == nullptr) return;
  for (const auto& [key, pair] : all->pairs) {
    const SlowCommands slow = slow_commands(pair, out);
    const storage::CommandTally& tally = slow.tally;
    if (tally.count == 0) continue;
    const storage::Command& worst = tally.worst;
    const Nanos median = pair.latencies().percentile(0.5);
    Finding finding = storage::finding_about(key, pair, out);
    finding.cite(worst.span.first);
    finding.cite(worst.span.last);
    finding.span.include(tally.span);
    finding.episodes = tally.episodes;
    finding.time_lost = std::min(tally.time.total(), tally.span.duration());
    const std::string of_all = counted(pair.completed, "command");
    finding.summary =
        tally.count == 1
            ? fmt::format("1 of {}, the {}, took {} {}.", of_all, storage::command_text(worst),
                          human_duration(worst.latency()), out.when(worst.span.first))
            : fmt::format("{} of {} ({}) took {} or more, {}. The slowest, the {}, took {}.",
                          grouped(tally.count), of_all, listed(slow.operations, 3),
                          human_duration(slow.least), out.when(finding),
                          storage::command_text(worst), human_duration(worst.latency()));
    finding.evidence["commands"] = tally.count;
    finding.evidence["latency_max_s"] = to_seconds(worst.latency());
    finding.evidence["latency_median_s"] = to_seconds(median);
    storage::blame_holder(key, pair, tally, facts, out, finding);
    if (median < slow.least)
      finding.summary += fmt::format(" The median of all commands is {}.", human_duration(median));
    if (!slow.is_fault) {
      finding.severity = Severity::note;
      finding.advice = "Nothing, if it had much to do: such work has no fixed size.";
    }
    finding.filter = storage::within_span(storage::latency_filter(slow.least), finding);
    out.add(std::move(finding));
  }
  if (std::string reason = storage::why_commands_unknown(*all); !reason.empty())
    out.inconclusive(std::move(reason));
  doubt_last_commands(*all, out);
}

}  // namespace

extern const Rule storage_slow{
    .id = "storage-slow",
    .severity = Severity::warning,
    .meaning = "NVMe-oF or NFS commands took long, or far longer than others like them.",
    .details =
        "Each command's latency is divided among the network, the target and the initiator, and "
        "the culprit is whoever has 60% of the slow commands' time. Commands are alike if they "
        "have the same operation and about the same size. Work of no fixed size, such as a flush, "
        "a COMMIT or setting up a session, is never an outlier, and one or two slow ones are a "
        "note. Event requests, and commands whose end a gap or a cut hides, are not judged. "
        "Latencies are compared to two significant digits, and none under 1 ms is slow.",
    .advice =
        "List the slow commands with `rdmascope commands`, and start with whoever held them "
        "longest.",
    .grouping = {.by = Grouping::By::culprit,
                 .sums = {"commands"},
                 .combine = storage::combine_times},
    .thresholds = {{"min_latency_s", 0.1, "A command that takes this long is slow."},
                   {"outlier_ratio", 50,
                    "An outlier takes this many times the median of its like."},
                   {"min_outlier_s", 0.01, "An outlier must also take this long."},
                   {"min_commands", 20, "With fewer like commands than this, none is an outlier."},
                   {"min_lengthy_s", 1, "A single flush or the like is a warning from this long."}},
    .reads = topic::streams | topic::iwarp,
    .check = check_slow_storage};

}  // namespace rdmascope::rules
