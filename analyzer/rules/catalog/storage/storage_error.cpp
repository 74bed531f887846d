#include <algorithm>
#include <map>

#include "analysis/storage/status.h"
#include "base/add_distinct.h"
#include "rules/storage/held_commands.h"

namespace rdmascope::rules {
namespace {

std::string storage_error_advice(storage::StatusMeaning::Kind kind, const std::string& target) {
  using Meaning = storage::StatusMeaning;
  switch (kind) {
    case Meaning::media:
      return fmt::format(
          "On {}, read the kernel log and the health data of the disk behind this volume "
          "(nvme smart-log, smartctl -a). Replace the disk if it is failing.",
          target);
    case Meaning::no_space:
      return fmt::format("Free or add space on {}, or raise the quota.", target);
    case Meaning::access:
      return fmt::format(
          "Check what has changed on {}: a restart, its exports, reservations or permissions, or "
          "files that another client removed.",
          target);
    case Meaning::path:
      return fmt::format(
          "Check whether {} is failing over, and that the initiator has another path to the "
          "volume.",
          target);
    case Meaning::bad_request:
    case Meaning::unsupported:
      return fmt::format(
          "{} does not accept these commands. Compare the size and the features of the volume as "
          "each host sees them, and the versions of their software.",
          target);
    default:
      return fmt::format("Read the log of {} for that time, and check its disks.", target);
  }
}

void judge_status(const storage::PairKey& key, const storage::PairFacts& pair,
                  const std::vector<const storage::Failures*>& group, Verdicts& out) {
  const storage::Command& first =
      (*std::ranges::min_element(group, {}, [](const storage::Failures* each) {
        return each->first.span.first.frame;
      }))->first;
  Finding finding = storage::finding_about(key, pair, out);
  finding.variant += fmt::format(",status={}", first.status);
  finding.cite(first.span.last);
  finding.cite(first.span.first);
  std::uint64_t count = 0;
  std::vector<std::string> operations;
  operations.reserve(group.size());
  for (const storage::Failures* failures : group) {
    count += failures->count;
    operations.emplace_back(failures->first.operation->name);
    finding.span.include(failures->span);
    finding.episodes.add(failures->episodes);
  }
  sort_distinct(operations);

  const std::string target = out.host(key.target);
  const std::string status = storage::status_text(first);
  finding.summary =
      fmt::format("{} failed {} of {} ({}) {}: {}. {} was the {}{}.", target, grouped(count),
                  counted(pair.completed, "command"), listed(operations, 3), out.when(finding),
                  status, count == 1 ? "It" : "The first", storage::command_text(first),
                  first.address ? fmt::format(", at block {} of namespace {}", first.address->block,
                                              first.address->namespace_id)
                                : "");
  finding.blame_host(key.target);
  finding.blame =
      fmt::format("The target {}, which returned the error, and not the network.", target);
  finding.advice = storage_error_advice(
      storage::meaning_of(key.protocol, *first.operation, first.status).kind, target);
  finding.evidence["code"] = first.status;
  finding.evidence["status"] = status;
  finding.evidence["commands"] = count;
  finding.filter =
      storage::within_span(fmt::format("rdma.storage.status == {}", first.status), finding);
  if (static_cast<double>(count) >= out.threshold("min_commands")) out.add(std::move(finding));
}

void check_storage_errors(const Facts& facts, const Policy&, Verdicts& out) {
  const auto* all = facts.find<storage::StorageFacts>();
  if (all == nullptr) return;
  for (const auto& [key, pair] : all->pairs) {
    std::map<std::uint32_t, std::vector<const storage::Failures*>> by_status;
    for (const storage::Failures& failures : pair.failures) {
      const storage::Command& first = failures.first;
      if (!first.operation->connects && !is_routine(key.protocol, *first.operation, first.status))
        by_status[first.status].push_back(&failures);
    }
    for (const auto& [status, group] : by_status) judge_status(key, pair, group, out);
  }
  if (std::string reason = storage::why_commands_unknown(*all); !reason.empty())
    out.inconclusive(std::move(reason));
}

}  // namespace

extern const Rule storage_error{
    .id = "storage-error",
    .severity = Severity::warning,
    .meaning = "NVMe-oF or NFS commands ended with an error that is not routine.",
    .details =
        "Routine errors are those that applications cause in their normal work, such as a lookup "
        "of a file that does not exist, and a target's refusal of an optional feature that the "
        "host asks about. They are counted in the report, and raise nothing. A refused NVMe-oF "
        "Connect is `connection-failed`.",
    .advice = "Read the target's log for that time, and check its disks.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"commands"}},
    .thresholds = {{"min_commands", 1,
                    "Fewer failures than this with one status are passed over."}},
    .reads = topic::streams | topic::iwarp,
    .check = check_storage_errors};

}  // namespace rdmascope::rules
