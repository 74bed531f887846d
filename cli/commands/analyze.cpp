#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "capture/joined.h"
#include "capture/live.h"
#include "capture_options.h"
#include "command.h"
#include "evidence_options.h"
#include "options/times.h"
#include "progress.h"
#include "report_outputs.h"
#include "run/batch.h"
#include "run/inputs.h"
#include "run/rotated_parts.h"
#include "signals.h"
#include "terminal.h"

namespace rdmascope {
namespace {

CaptureJob live_job(const Arguments& arguments, const ReadOptions& read) {
  if (!arguments.operands().empty()) throw UsageError{"name either files or --interface, not both"};
  LiveOptions live{.device = arguments.text("interface"),
                   .snap_length = static_cast<std::uint32_t>(
                       arguments.number("snap-length", 0, 262'144).value_or(0)),
                   .count = arguments.number("count", 1)};
  if (arguments.has("duration"))
    live.duration = duration_option("duration", arguments.text("duration"));
  return {live.device, [live, read] {
            auto source = open_live(live, read);
            complain("capturing on " + live.device + "; Ctrl-C stops and reports");
            return source;
          }};
}

CaptureJob file_job(const Input& input, const ReadOptions& read) {
  return {input.path, [input, read] {
            if (!input.error.empty()) throw InputError{input.error};
            return open_capture(input.path, read);
          }};
}

CaptureJob joined_job(const std::vector<std::string>& names, const std::vector<Input>& inputs,
                      const ReadOptions& read) {
  return {listed(names, 3), [inputs, read] {
            for (const Input& input : inputs) {
              if (!input.error.empty()) throw InputError{input.error};
            }
            return open_joined(paths_of(inputs), read);
          }};
}

std::vector<CaptureJob> capture_jobs(const Arguments& arguments, const std::vector<Input>& inputs,
                                     const ReadOptions& read) {
  if (arguments.has("interface")) return {live_job(arguments, read)};
  for (const std::string option : {"duration", "count", "snap-length"}) {
    if (arguments.has(option))
      throw UsageError{"--" + option + " needs --interface; for a file, see --until"};
  }
  const auto& names = arguments.operands();
  if (names.empty()) throw UsageError{"name a capture file or a folder, or - for a pipe"};
  if (std::count(names.begin(), names.end(), "-") > 1)
    throw UsageError{"standard input can be read only once"};
  if (arguments.has("join")) return {joined_job(names, inputs, read)};
  std::vector<CaptureJob> jobs;
  jobs.reserve(inputs.size());
  for (const Input& input : inputs) jobs.push_back(file_job(input, read));
  return jobs;
}

int list_inputs(const std::vector<Input>& inputs) {
  int status = exit_clean;
  std::string lines;
  const bool for_people = isatty(STDOUT_FILENO) == 1;
  for (const Input& input : inputs) {
    if (input.error.empty()) {
      lines += (for_people ? printable(input.path) : input.path) + '\n';
    } else {
      complain(input.error);
      status = exit_trouble;
    }
  }
  print(lines);
  return status;
}

int run_analyze(const Arguments& arguments) {
  RunOptions options = run_options(arguments);
  const FoundCaptures found = find_captures(arguments.operands());
  const std::vector<Input>& inputs = found.inputs;
  if (!found.passed_over.empty()) {
    complain(fmt::format("did not check {} that it cannot see into: {}; unpack any capture first",
                         counted(found.passed_over.size(), "file"), listed(found.passed_over)));
  }
  const std::vector<CaptureJob> jobs = capture_jobs(arguments, inputs, options.read);
  if (arguments.has("list")) return list_inputs(inputs);
  ReportOutputs outputs{arguments, with_evidence_paths(arguments, paths_of(inputs))};
  const evidence::Evidence given = read_evidence(arguments, options);

  Report report;
  {
    const InterruptStopsReading interrupt{arguments.has("interface") ||
                                          (inputs.size() == 1 && is_endless(inputs[0].path))};
    ProgressBar bar{jobs.size() == 1 ? jobs[0].path : counted(jobs.size(), "capture")};
    report = analyze_batch(
        jobs, options,
        {options.threads, outputs.wants("html"), bar.hook(), &given, outputs.is_short_text()});
  }
  for (const CaptureReport& capture : report.captures) {
    if (!capture.error.empty()) complain(capture.error);
  }
  for (const std::vector<std::string>& parts : rotated_parts(report)) {
    complain(
        fmt::format("{} look like parts of one capture; add --join to read them as one, or "
                    "a fault that spans two parts may be missed",
                    listed(parts, 3)));
  }
  const int status = outputs.write(std::move(report));
  return given.errors.empty() ? status : exit_trouble;
}

}  // namespace

namespace commands {
extern const Command analyze{
    .name = "analyze",
    .operands = "CAPTURE...",
    .summary = "Say what went wrong in captures, and what to change (the default)",
    .description =
        "Diagnoses each capture. A CAPTURE is a pcap, pcapng or ERF file, plain or compressed with "
        "gzip, zstd, lz4, xz or bzip2; a folder, for the captures beneath it; or - for a pipe. A "
        "capture that cannot be read does not stop the others.",
    .options =
        {report_options(),
         capture_options(),
         selection_options(),
         evidence_options(),
         {"Several files",
          {jobs_option(),
           {"list", "", "Print the files that would be read, a line each, and stop."},
           {"join", "",
            "Read the files as one capture: rotated pieces, or a file for each direction."}}},
         {"Live capture",
          {{"interface", "DEVICE",
            "Capture from a network interface or an RDMA device until Ctrl-C.", 'i'},
           {"duration", "TIME", "Stop after this long: 30, 250ms, 5m."},
           {"count", "N", "Stop after this many frames.", 'c'},
           {"snap-length", "N", "Keep this many bytes of each frame. The default is all.", 's'}}}},
    .run = run_analyze};
}  // namespace commands
}  // namespace rdmascope
