#include "rules/storage/refused_connects.h"

#include "analysis/storage/status.h"
#include "rules/storage/held_commands.h"

namespace rdmascope::storage {
namespace {

const char* connect_advice(std::uint32_t status) {
  switch (status) {
    case 0x182:
      return "Check the subsystem's NQN against `nvme discover`, that the subsystem is linked to "
             "this port, and the queue size and count that the host asks for.";
    case 0x184:
      return "Add the initiator's NQN (/etc/nvme/hostnqn) to the subsystem's allowed hosts.";
    case 0x191:
      return "Give `nvme connect` the secret that the target has for this host.";
    default:
      return "The target's log says why it refused.";
  }
}

}  // namespace

void judge_refused_connects(const Facts& facts, Verdicts& out) {
  const auto* storage = facts.find<StorageFacts>();
  if (storage == nullptr) return;
  for (const auto& [key, pair] : storage->pairs) {
    for (const Failures& failures : pair.failures) {
      const Command& first = failures.first;
      if (!first.operation->connects) continue;
      const std::string status = status_text(first);
      Finding finding = finding_about(key, pair, out);
      finding.variant = fmt::format("nvme-status={}", first.status);
      finding.cite(first.span.last);
      finding.cite(first.span.first);
      finding.span.include(failures.span);
      finding.summary = fmt::format(
          "{} accepted the RDMA connection, and then refused {} {}: {}.", out.host(key.target),
          counted(failures.count, fmt::format("NVMe-oF {} command", first.operation->name)),
          out.when(finding.span), status);
      finding.advice = connect_advice(first.status);
      finding.blame_host(key.target);
      finding.blame = fmt::format(
          "The settings of the target {}, or what the initiator asks of it. The network works.",
          out.host(key.target));
      finding.evidence["reason"] = first.status;
      finding.evidence["reason_text"] = status;
      finding.evidence["connections"] = failures.count;
      finding.filter = within_span(fmt::format("rdma.storage.status == {}", first.status), finding);
      out.add(std::move(finding));
    }
  }
}

}  // namespace rdmascope::storage
