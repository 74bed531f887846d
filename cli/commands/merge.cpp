#include <fmt/format.h>

#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "capture_options.h"
#include "command.h"
#include "report/json/report_reader.h"
#include "report_outputs.h"
#include "run/inputs.h"
#include "terminal.h"

namespace rdmascope {
namespace {

bool is_json_file(const std::filesystem::path& file) { return file.extension() == ".json"; }

std::vector<CaptureReport> captures_in(const Input& input) {
  try {
    if (!input.error.empty()) throw InputError{input.error};
    return load_report(input.path).captures;
  } catch (const InputError& error) {
    return {{.path = input.path, .error = error.what()}};
  }
}

/// Every host of a fleet may call its capture /tmp/job.pcap.
void tell_namesakes_apart(Report& report, const std::vector<std::string>& sources) {
  std::map<std::string, int> uses;
  for (const CaptureReport& capture : report.captures) ++uses[capture.path];
  std::set<std::tuple<std::string, Nanos, Nanos, std::uint64_t>> seen;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    CaptureReport& capture = report.captures[index];
    if (uses[capture.path] == 1) continue;
    if (capture.source.empty()) capture.source = sources[index];
    const Span& span = capture.span;
    if (!seen.emplace(capture.path, span.first.time, span.last.time, capture.totals.frames)
             .second &&
        capture.error.empty()) {
      complain(fmt::format("{}: repeats the capture {}, which is counted twice", sources[index],
                           capture.path));
    }
  }
}

int run_merge(const Arguments& arguments) {
  if (arguments.operands().empty()) throw UsageError{"name some JSON reports, or their folder"};
  const std::vector<Input> inputs =
      expand_folders(arguments.operands(), is_json_file, ".json file");
  site_policy(arguments);
  ReportOutputs outputs{arguments, paths_of(inputs)};
  Report report;
  std::vector<std::string> sources;
  for (const Input& input : inputs) {
    for (CaptureReport& capture : captures_in(input)) {
      if (!capture.error.empty()) complain(capture.error);
      report.captures.push_back(std::move(capture));
      sources.push_back(input.path);
    }
  }
  tell_namesakes_apart(report, sources);
  return outputs.write(std::move(report));
}

}  // namespace

namespace commands {
extern const Command merge{
    .name = "merge",
    .operands = "REPORT.json...",
    .summary = "Make one report from many, and rank hosts and causes",
    .description =
        "Joins JSON reports, in the order given, into one report of any format. A folder stands "
        "for the .json files beneath it. Findings are not judged again: of a policy, only the "
        "budgets, required events and waivers apply.",
    .options = {report_options(), {"Policy", {policy_option()}}},
    .run = run_merge};
}  // namespace commands
}  // namespace rdmascope
