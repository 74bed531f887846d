#include "base/error.h"
#include "capture_options.h"
#include "command.h"
#include "report/sections/sections.h"
#include "report_outputs.h"
#include "terminal.h"

namespace rdmascope {
namespace {

int run_analyze(const Arguments& arguments) {
  if (arguments.operands().empty()) throw UsageError{"name a capture file"};
  const RunOptions options = run_options(arguments);
  ReportOutputs outputs{arguments};
  Report report;
  for (const std::string& path : arguments.operands()) {
    try {
      report.captures.push_back(make_report(path, read_facts(path, options), options.policy));
    } catch (const InputError& error) {
      complain(error.what());
      report.captures.push_back({.path = path, .error = error.what()});
    }
  }
  return outputs.write(std::move(report));
}

}  // namespace

namespace commands {
extern const Command analyze{
    .name = "analyze",
    .operands = "CAPTURE...",
    .summary = "Say what went wrong in captures, and what to change (the default)",
    .description = "Diagnoses each capture.",
    .options = {report_options(), capture_options()},
    .run = run_analyze};
}  // namespace commands
}  // namespace rdmascope
