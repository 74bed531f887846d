#include <filesystem>

#include "base/error.h"
#include "capture/spool.h"
#include "capture_options.h"
#include "command.h"
#include "progress.h"
#include "report_outputs.h"
#include "run/chart_recording.h"
#include "run/diagnose.h"
#include "run/trace_path.h"
#include "terminal.h"

namespace rdmascope {
namespace {

void check_path_points(const std::vector<std::string>& paths) {
  if (paths.size() < 2)
    throw UsageError{"name two or more captures of the same traffic, in path order"};
  for (std::size_t i = 0; i < paths.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      std::error_code missing;
      if (paths[i] == paths[j] || std::filesystem::equivalent(paths[i], paths[j], missing)) {
        throw UsageError{paths[j] + " and " + paths[i] + " are the same capture"};
      }
    }
  }
}

/// Opens each capture once, so that every unreadable one gets an entry under its own name.
std::vector<PathInput> open_points(const std::vector<std::string>& paths, const ReadOptions& read,
                                   Report& unreadable) {
  std::vector<PathInput> inputs;
  for (const std::string& path : paths) {
    try {
      const Rereadable input{path};
      input.open(read);
      inputs.push_back({path, [input, &read] { return input.open(read); }});
    } catch (const InputError& error) {
      complain(error.what());
      unreadable.captures.push_back({.path = path, .error = error.what()});
    }
  }
  return inputs;
}

CaptureReport report_on_path(const std::vector<PathInput>& inputs, const RunOptions& options,
                             bool with_charts) {
  try {
    ProgressBar bar{"path"};
    RunHooks hooks{.progress = bar.hook()};
    ChartRecording charts{1};
    if (with_charts) {
      charts.attach_to(hooks);
      // The points are read side by side, a packet at a time.
      hooks.packet = [&](const Frame&, const Packet& packet, const Observation& seen) {
        hooks.batch({&packet, 1}, {&seen, 1});
      };
    }
    Facts facts = trace_path(inputs, options, hooks);
    if (with_charts) charts.take_in(facts);
    CaptureReport report = diagnose(inputs[0].name, std::move(facts), options.policy);
    if (with_charts) charts.add_to(report);
    return report;
  } catch (const PathInputError& error) {
    complain(error.what());
    return {.path = error.name, .error = error.what()};
  }
}

int run_path(const Arguments& arguments) {
  const std::vector<std::string>& paths = arguments.operands();
  check_path_points(paths);
  const RunOptions options = run_options(arguments);
  ReportOutputs outputs{arguments};
  Report unreadable;
  const std::vector<PathInput> inputs = open_points(paths, options.read, unreadable);
  if (!unreadable.captures.empty()) return outputs.write(std::move(unreadable));
  return outputs.write(report_on_path(inputs, options, outputs.wants("html")));
}

}  // namespace

namespace commands {
extern const Command path{
    .name = "path",
    .operands = "CAPTURE CAPTURE...",
    .summary = "Compare captures of the same traffic, to find where it is lost or rewritten",
    .description =
        "Matches packets between captures taken along one path, named in path order. The clocks "
        "need not agree, and the captures need only overlap. For each stretch and direction it "
        "gives the packets lost, the markings rewritten and the variation in delay. The other "
        "findings, the streams and the totals are those of the first capture.",
    .options = {report_options(), capture_options()},
    .run = run_path};
}  // namespace commands
}  // namespace rdmascope
