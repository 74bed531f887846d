#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <optional>

#include "analysis/job/job_facts.h"
#include "base/error.h"
#include "base/text.h"
#include "capture/input_limits.h"
#include "capture/spool.h"
#include "capture_options.h"
#include "command.h"
#include "evidence_options.h"
#include "options/times.h"
#include "progress.h"
#include "report_outputs.h"
#include "run/chart_recording.h"
#include "run/diagnose.h"
#include "run/inputs.h"
#include "run/job/read_job.h"
#include "terminal.h"

namespace rdmascope {
namespace {

void check_job_captures(const std::vector<Input>& inputs) {
  if (inputs.size() > max_interfaces)
    throw UsageError{"a job can have at most " + counted(max_interfaces, "capture")};
  std::map<std::filesystem::path, const std::string*> seen;
  for (const Input& input : inputs) {
    std::error_code missing;
    const std::filesystem::path file = std::filesystem::canonical(input.path, missing);
    const auto [earlier, is_new] =
        seen.try_emplace(missing ? std::filesystem::path{input.path} : file, &input.path);
    if (!is_new)
      throw UsageError{*earlier->second + " and " + input.path + " are the same capture"};
  }
}

/// Those that cannot be opened get entries of their own in `report`.
std::vector<PathInput> open_job_captures(const std::vector<Input>& inputs, const ReadOptions& read,
                                         bool reads_once, Report& report) {
  std::vector<PathInput> readable;
  for (const Input& input : inputs) {
    try {
      if (!input.error.empty()) throw InputError{input.error};
      if (reads_once) {
        readable.push_back(
            {input.path, [&input, &read] { return open_capture(input.path, read); }});
        continue;
      }
      const Rereadable file{input.path};
      file.open(read);
      readable.push_back({input.path, [file, &read] { return file.open(read); }});
    } catch (const InputError& error) {
      complain(error.what());
      report.captures.push_back({.path = input.path, .error = error.what()});
    }
  }
  return readable;
}

CaptureReport report_on_job(const std::string& name, const std::vector<PathInput>& inputs,
                            const RunOptions& options, const evidence::Evidence& given,
                            bool with_charts, const std::optional<JobReading>& merging) {
  ProgressBar bar{name};
  RunHooks hooks{.progress = bar.hook()};
  ChartRecording charts{1};
  if (with_charts) charts.attach_to(hooks);
  Facts facts = merging ? read_job(inputs, options, hooks, *merging)
                        : gather_facts(*inputs[0].open(), options, hooks);
  const auto* found = facts.find<job::JobFacts>();
  const bool has_job = found != nullptr && !found->jobs.empty();
  if (with_charts) charts.take_in(facts);
  CaptureReport report = diagnose(name, std::move(facts), options.policy, &given);
  if (with_charts) charts.add_to(report);
  if (!has_job) {
    report.overview.emplace_back(
        "No NCCL job was recognised. That takes both directions, a snap length of at least 96, and "
        "a capture that began before any hang.");
  }
  return report;
}

int run_job(const Arguments& arguments) {
  if (arguments.operands().empty()) throw UsageError{"name the job's captures, or their folder"};
  const FoundCaptures found = find_captures(arguments.operands());
  check_job_captures(found.inputs);
  if (!found.passed_over.empty()) {
    complain(fmt::format("left out {} that it cannot see into: {}; unpack any capture first",
                         counted(found.passed_over.size(), "file"), listed(found.passed_over)));
  }
  RunOptions options = run_options(arguments);
  std::vector<std::string> protected_paths = with_evidence_paths(arguments, paths_of(found.inputs));
  ReportOutputs outputs{arguments, protected_paths};
  std::optional<OutputFile> merged;
  if (arguments.has("merged")) {
    if (arguments.text("merged") == "-") throw UsageError{"--merged needs the name of a file"};
    for (std::string& path : input_paths(arguments)) protected_paths.push_back(std::move(path));
    merged.emplace(arguments.text("merged"), protected_paths, OutputFile::Holds::capture);
  }

  std::optional<JobReading> merging;
  if (found.inputs.size() > 1 || merged || arguments.has("silent-for")) {
    merging = JobReading{merged ? &merged->stream() : nullptr};
    if (arguments.has("silent-for"))
      merging->silent_for = duration_option("silent-for", arguments.text("silent-for"));
  }
  const evidence::Evidence given = read_evidence(arguments, options);

  Report report;
  const std::vector<PathInput> inputs =
      open_job_captures(found.inputs, options.read, !merging, report);
  if (inputs.empty()) return outputs.write(std::move(report));
  const std::string name = inputs.size() == 1 ? inputs[0].name : listed(arguments.operands(), 3);
  CaptureReport entry;
  try {
    entry = report_on_job(name, inputs, options, given, outputs.wants("html"), merging);
    if (merged) merged->commit();
  } catch (const PathInputError& error) {
    entry = {.path = error.name, .error = error.what()};
  } catch (const InputError& error) {
    entry = {.path = name, .error = error.what()};
  }
  if (!entry.error.empty()) complain(entry.error);
  report.captures.insert(report.captures.begin(), std::move(entry));
  const int status = outputs.write(std::move(report));
  return given.errors.empty() ? status : exit_trouble;
}

}  // namespace

namespace commands {
extern const Command job{
    .name = "job",
    .operands = "CAPTURE...",
    .summary = "Say which rank slowed or hung an NCCL job",
    .description =
        "Reads a mirror's capture, or captures from any of a job's hosts, as one. Their clocks are "
        "aligned by the packets that they share, and each packet counts once. It rebuilds the "
        "ranks, their ring or tree and the collectives, and follows the waits to the rank or the "
        "link at fault. A CAPTURE may be a folder.",
    .options = {report_options(),
                capture_options(),
                selection_options(),
                evidence_options(),
                {"The captures",
                 {{"silent-for", "TIME",
                   "They ran on for this long after their last frames. A hung job sends nothing, "
                   "so a capture of RDMA alone cannot show that."},
                  {"merged", "FILE",
                   "Also write the captures as one pcapng file, whose frames the report cites."},
                  jobs_option()}}},
    .run = run_job};
}  // namespace commands
}  // namespace rdmascope
