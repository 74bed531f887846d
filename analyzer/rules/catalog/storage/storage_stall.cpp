#include <algorithm>

#include "base/add_distinct.h"
#include "rules/storage/held_commands.h"

namespace rdmascope::rules {
namespace {

Nanos stall_limit_of(const storage::Operation& operation, const Verdicts& out) {
  return storage::duration_threshold(
      out, operation.kind == storage::Operation::lengthy ? "min_lengthy_wait_s" : "min_wait_s");
}

using OverdueCommands = std::vector<const storage::Unanswered*>;

/// Empty unless one has waited long enough. The others then count too, as part of the same stall.
OverdueCommands overdue_commands(const storage::PairFacts& pair, const Verdicts& out) {
  OverdueCommands overdue;
  bool stalled = false;
  for (const storage::Unanswered& each : pair.waiting) {
    // With neither an ACK nor a retry, it is the capture that has lost sight of the connection.
    if (each.command.callback || (!each.delivered && !each.resent)) continue;
    // A target owes no answer once the connection is closed.
    const Moment closed = each.ignored_disconnect;
    const Nanos owed = closed.frame == 0 ? each.waited : closed.time - each.command.span.first.time;
    stalled = stalled || owed >= stall_limit_of(*each.command.operation, out);
    if (owed >= storage::duration_threshold(out, "min_wait_s")) overdue.push_back(&each);
  }
  return stalled ? overdue : OverdueCommands{};
}

void blame_for_silence(const storage::PairKey& key, const OverdueCommands& overdue,
                       const Verdicts& out, Finding& finding) {
  const std::string target = out.host(key.target);
  const bool path_works = std::ranges::all_of(overdue, [](const storage::Unanswered* each) {
    return each->delivered && !each->target_unheard;
  });
  if (!path_works) {
    finding.summary += " Packets between the two hosts went unacknowledged too.";
    finding.advice = "Restore the path first: packets do not get through, or a host is down.";
    return;
  }
  finding.summary +=
      fmt::format(" The NIC of {} acknowledged {}.", target, overdue.size() == 1 ? "it" : "each");
  finding.is_root = true;
  finding.blame_host(key.target);
  finding.blame = fmt::format("The target {}, which received the {} and did not answer.", target,
                              overdue.size() == 1 ? "command" : "commands");
  finding.advice = fmt::format(
      "On {}, look for a disk that has stopped (I/O in flight in /proc/diskstats), blocked tasks "
      "or a crash in its log, and whether the target software still runs.",
      target);
}

void judge_unanswered(const storage::PairKey& key, const storage::PairFacts& pair,
                      const OverdueCommands& overdue, Moment capture_end, const Verdicts& out,
                      Finding& finding) {
  const storage::Unanswered& longest =
      **std::ranges::max_element(overdue, {}, &storage::Unanswered::waited);
  std::vector<std::string> operations;
  operations.reserve(overdue.size());
  for (const storage::Unanswered* each : overdue) {
    operations.emplace_back(each->command.operation->name);
    finding.cite(each->command.span.first);
  }
  sort_distinct(operations);
  finding.time_lost = longest.waited;
  finding.summary =
      fmt::format("{} ({}), sent {}, got no completion. The {} had waited {} when the {} ended.",
                  counted(overdue.size(), "command"), listed(operations, 3), out.when(finding.span),
                  storage::command_text(longest.command), human_duration(longest.waited),
                  longest.ended.frame != 0 ? "connection" : "capture");
  finding.evidence["commands"] = overdue.size();
  finding.evidence["unanswered"] = pair.unanswered;
  finding.evidence["wait_s"] = to_seconds(longest.waited);
  finding.filter = storage::within_span("rdma.storage.unanswered", finding);
  finding.span.include(longest.ended.frame != 0 ? longest.ended : capture_end);
  blame_for_silence(key, overdue, out, finding);
}

void doubt_short_waits(const storage::PairKey& key, const storage::PairFacts& pair, Verdicts& out) {
  if (pair.waiting.empty()) return;
  const storage::Unanswered& longest =
      *std::ranges::max_element(pair.waiting, {}, &storage::Unanswered::waited);
  if (longest.ignored_disconnect.frame != 0) {
    return out.inconclusive(fmt::format(
        "The connection to {0} was closed in frame {1}, but the initiator went on sending "
        "commands, "
        "and the {2} got no completion in {3}. Read the log of {0} for why it was closed.",
        out.host(key.target), longest.ignored_disconnect.frame,
        storage::command_text(longest.command), human_duration(longest.waited)));
  }
  constexpr Nanos unusual_wait = 100 * millisecond;
  if (longest.waited < unusual_wait || longest.waited / 2 < pair.latencies().most()) return;
  out.inconclusive(fmt::format(
      "The {} to {} had no completion after {}, when the {} ended. That is longer than any other "
      "command took, but does not prove a stall.",
      storage::command_text(longest.command), out.host(key.target), human_duration(longest.waited),
      longest.ended.frame != 0 ? "connection" : "capture"));
}

void check_storage_stalls(const Facts& facts, const Policy&, Verdicts& out) {
  const auto* all = facts.find<storage::StorageFacts>();
  if (all == nullptr) return;
  for (const auto& [key, pair] : all->pairs) {
    storage::CommandTally late;
    for (const storage::LikeCommands& like : pair.like_commands)
      late.add(like.at_least(stall_limit_of(*like.operation, out)));
    const OverdueCommands overdue = overdue_commands(pair, out);
    if (overdue.empty() && late.count == 0) {
      doubt_short_waits(key, pair, out);
      continue;
    }
    Finding finding = storage::finding_about(key, pair, out);
    if (!overdue.empty()) {
      judge_unanswered(key, pair, overdue, facts.census.span.last, out, finding);
    } else {
      const storage::Command& worst = late.worst;
      finding.cite(worst.span.first);
      finding.cite(worst.span.last);
      finding.span.include(late.span);
      finding.episodes = late.episodes;
      finding.time_lost = worst.latency();
      finding.summary = fmt::format(
          "{} went unanswered for seconds before completing. The {}, sent {}, waited {}.",
          counted(late.count, "command"), storage::command_text(worst), out.when(worst.span.first),
          human_duration(worst.latency()));
      finding.evidence["commands"] = late.count;
      finding.evidence["unanswered"] = pair.unanswered;
      finding.evidence["wait_s"] = to_seconds(worst.latency());
      storage::blame_holder(key, pair, late, facts, out, finding);
      finding.filter = storage::within_span(
          storage::latency_filter(
              std::min(storage::duration_threshold(out, "min_wait_s"), worst.latency())),
          finding);
    }
    out.add(std::move(finding));
  }
  if (std::string reason = storage::why_commands_unknown(*all); !reason.empty())
    out.inconclusive(std::move(reason));
}

}  // namespace

extern const Rule storage_stall{
    .id = "storage-stall",
    .severity = Severity::error,
    .meaning = "NVMe-oF or NFS commands, or keep-alives, went unanswered for seconds.",
    .details =
        "A command waits until its completion, or else until its connection or the capture ends. "
        "A capture ends with its last frame, so one in which nothing follows the stall cannot "
        "show it. If the target's NIC acknowledged the commands, the target is at fault. An NVMe "
        "event request stays open by design, an idle queue has nothing to answer, and a command "
        "whose completion may lie in a gap of the capture is unknown: none of these is a stall.",
    .advice = "Read the target's log, and check its disks and the path to it.",
    .blame =
        "The path between {0} and {1}, or one of the two is down. A capture at the other end would "
        "tell.",
    .grouping = {.by = Grouping::By::culprit,
                 .sums = {"commands", "unanswered"},
                 .combine = storage::combine_times},
    .thresholds = {{"min_wait_s", 2, "A command that waits this long has stalled."},
                   {"min_lengthy_wait_s", 10,
                    "The same for work of no fixed size, such as a flush or a COMMIT."}},
    .explains = {"storage-slow"},
    .reads = topic::streams | topic::iwarp,
    .doubt_leaves_unproven = true,
    .check = check_storage_stalls};

}  // namespace rdmascope::rules
