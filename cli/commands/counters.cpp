#include "capture_options.h"
#include "command.h"
#include "evidence_options.h"
#include "report/evidence/evidence_sections.h"
#include "report_outputs.h"

namespace rdmascope {
namespace {

int run_counters(const Arguments& arguments) {
  if (arguments.operands().empty())
    throw UsageError{"name a host and its counters, as in: 192.0.2.1=before.json,after.json"};
  const std::vector<evidence::CounterFiles> files = counter_files_in(arguments.operands());
  const Policy& policy = site_policy(arguments);
  ReportOutputs outputs{arguments, paths_in(files)};
  const evidence::Evidence given = read_evidence({}, files);
  const int status = outputs.write(evidence::counters_report(given, policy));
  return given.errors.empty() ? status : exit_trouble;
}

}  // namespace

namespace commands {
extern const Command counters{
    .name = "counters",
    .operands = "HOST=BEFORE,AFTER...",
    .summary = "Say what went wrong from counters alone, with no capture",
    .description =
        "Compares each host's counters from before and after a run, sets the hosts side by side, "
        "and "
        "lists what only a capture can settle. HOST is an address or a name, and HOST/DEVICE picks "
        "one device. BEFORE and AFTER are each a file or a folder: a snapshot, sysfs or a grep of "
        "it, or the output of rdma statistic, ethtool -S, SONiC's show pfc counters and show pfcwd "
        "stats, node_exporter or rdma_exporter.",
    .options = {report_options(), {"Policy", {policy_option()}}},
    .run = run_counters};
}  // namespace commands
}  // namespace rdmascope
