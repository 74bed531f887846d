#include "analysis/evidence/counters/snapshot.h"

#include "command.h"
#include "output_file.h"
#include "terminal.h"

namespace rdmascope {
namespace {

int run_snapshot(const Arguments& arguments) {
  if (!arguments.operands().empty())
    throw UsageError{"snapshot takes no operand; name its file with -o " + arguments.operands()[0]};
  OutputFile output{arguments};
  const evidence::Snapshot taken = evidence::take_snapshot(arguments.text("sysfs", "/sys"));
  output.stream() << taken.json;
  output.commit();
  for (const std::string& what : taken.unread) complain("could not read " + what);
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command snapshot{
    .name = "snapshot",
    .summary = "Save this host's counters, QoS settings and QPs",
    .description =
        "Writes one JSON file, to serve as the BEFORE or AFTER of --counters. It reads sysfs and "
        "asks rdma, ethtool, dcb and ibv_devinfo, changes nothing and needs no root. What it "
        "cannot read is named on standard error and in the file. Only QPs that exist at that "
        "moment are listed, so take one of the two while the job runs.",
    .options = {{"Options",
                 {output_option(),
                  {"sysfs", "FOLDER", "Where sysfs is mounted. The default is /sys."}}}},
    .run = run_snapshot,
    .operand_kind = OperandKind::none};
}  // namespace commands
}  // namespace rdmascope
