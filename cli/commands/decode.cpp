#include <absl/hash/hash.h>

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "capture/byte_stream.h"
#include "capture/spool.h"
#include "capture_options.h"
#include "command.h"
#include "dissect/describe.h"
#include "dissect/json_line.h"
#include "memory_limit.h"
#include "output_file.h"
#include "progress.h"
#include "rules/judge.h"
#include "run/hindsight_on.h"
#include "track/switch_clock.h"

namespace rdmascope {
namespace {

/// Tells whether two readings saw the same frames.
struct ReadingDigest {
  std::uint64_t frames = 0;
  std::uint64_t hash = 0;

  void add(const Frame& frame) {
    ++frames;
    hash = absl::HashOf(hash, frame.time, frame.captured_length);
  }
  bool operator==(const ReadingDigest&) const = default;
};

/// Stops at `frames`, since a file that is still being written has grown since the first pass.
ReadingDigest write_json_lines(FrameSource& source, std::uint64_t frames,
                               const DecodeOptions& options, const Engine& engine,
                               const FindingIndex& findings, const InferredSpeeds& speeds,
                               std::ostream& out) {
  FrameBatch batch;
  Packet packet;
  FieldList list;
  std::string line;
  ReadingDigest digest;
  SwitchClock clock;
  while (source.next(batch)) {
    clock.correct(batch.frames);
    for (const Frame& frame : batch.frames) {
      if (digest.frames == frames) return digest;
      digest.add(frame);
      decode(frame, options, packet);
      describe(packet, hindsight_on(packet, engine, findings, speeds), list);
      line.clear();
      append_json_line(frame.number, list, line);
      out << line;
    }
  }
  return digest;
}

int run_decode(const Arguments& arguments) {
  const std::string& path = arguments.only_operand("capture file");
  const RunOptions options = run_options(arguments);
  const MemoryLimit memory{arguments, path};
  OutputFile output{arguments};
  const Rereadable input{path};

  Engine engine{options.engine_options(/*keep_notes=*/true)};
  ProgressBar bar{path};
  ReadingDigest first;
  RunHooks hooks{.progress = [&](std::uint64_t frames, std::optional<double> share) {
    memory.check(frames);
    bar.update(frames, share);
  }};
  hooks.packet = [&](const Frame& frame, const Packet&, const Observation&) { first.add(frame); };
  const Facts facts = run_engine(*input.open(options.read), engine, options, hooks);
  bar.erase();
  warn_if_incomplete(path, facts);

  const Diagnosis diagnosis = judge(facts, options.policy);
  const FindingIndex index{diagnosis.findings};
  const ReadingDigest printed =
      write_json_lines(*input.open(options.read), first.frames, options.decode, engine, index,
                       InferredSpeeds{facts.fabric.pauses}, output.stream());
  if (printed != first) {
    output.finish();
    throw InputError{fmt::format(
        "{}: the file shrank or was rewritten while it was being read, so the output ({} of {}) is "
        "not to be trusted; decode a copy",
        input_name(path), grouped(printed.frames), counted(first.frames, "frame"))};
  }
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
    .options = {{"Output", {output_option(), MemoryLimit::option()}}, capture_options()},
    .run = run_decode};
}  // namespace commands
}  // namespace rdmascope
