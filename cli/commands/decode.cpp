#include "capture/spool.h"
#include "capture_options.h"
#include "command.h"
#include "dissect/describe.h"
#include "dissect/json_line.h"
#include "output_file.h"
#include "progress.h"
#include "rules/judge.h"
#include "run/hindsight_on.h"

namespace rdmascope {
namespace {

/// Stops at `frames`, since a file that is still being written has grown since the first pass.
void write_json_lines(FrameSource& source, std::uint64_t frames, const DecodeOptions& options,
                      const Engine& engine, const FindingIndex& findings, std::ostream& out) {
  FrameBatch batch;
  Packet packet;
  FieldList list;
  std::string line;
  while (source.next(batch)) {
    for (const Frame& frame : batch.frames) {
      if (frames-- == 0) return;
      decode(frame, options, packet);
      describe(packet, hindsight_on(packet, engine, findings), list);
      line.clear();
      append_json_line(frame.number, list, line);
      out << line;
    }
  }
}

int run_decode(const Arguments& arguments) {
  const std::string& path = arguments.only_operand("capture file");
  const RunOptions options = run_options(arguments);
  OutputFile output{arguments};
  const Rereadable input{path};

  Engine engine{options.engine_options(/*keep_notes=*/true)};
  ProgressBar bar{path};
  const Facts facts =
      run_engine(*input.open(options.read), engine, options, {.progress = bar.hook()});
  bar.erase();
  warn_if_incomplete(path, facts);

  const Diagnosis diagnosis = judge(facts, options.policy);
  const FindingIndex index{diagnosis.findings};
  write_json_lines(*input.open(options.read), facts.totals.frames, options.decode, engine, index,
                   output.stream());
  output.commit();
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command decode{
    .name = "decode",
    .operands = "CAPTURE",
    .summary = "Print each frame's fields and verdicts as a line of JSON",
    .description =
        "Prints a line of JSON for each frame, under the field names of the Wireshark plugin. The "
        "verdicts are the final ones, as with tshark -2, so the capture is read twice and a pipe "
        "is first copied to $TMPDIR.",
    .options = {{"Output", {output_option()}}, capture_options()},
    .run = run_decode};
}  // namespace commands
}  // namespace rdmascope
