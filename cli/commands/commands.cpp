#include "analysis/storage/storage_tracker.h"
#include "capture_options.h"
#include "command.h"
#include "output_file.h"
#include "progress.h"
#include "report/storage/command_rows.h"
#include "rules/judge.h"
#include "signals.h"
#include "terminal.h"

namespace rdmascope {
namespace {

storage::CommandRows::Format command_format(const Arguments& arguments) {
  using Format = storage::CommandRows::Format;
  const std::string name = arguments.text("output");
  const std::string format = arguments.text("format", name.ends_with(".csv")    ? "csv"
                                                      : name.ends_with(".json") ? "json"
                                                                                : "text");
  return format == "csv" ? Format::csv : format == "json" ? Format::json : Format::text;
}

int run_commands(const Arguments& arguments) {
  const std::string& path = arguments.only_operand("capture file");
  const RunOptions options = run_options(arguments);
  OutputFile output{arguments};
  storage::CommandRows rows{command_format(arguments), host_names({}, options.policy),
                            output.stream()};
  storage::StorageTracker tracker{&rows};
  EngineOptions engine_options = options.engine_options();
  engine_options.consumers.clear();
  Engine engine{engine_options};
  engine.subscribe(tracker);
  engine.subscribe_to_messages(tracker);

  const InterruptStopsReading interrupt{is_endless(path)};
  ProgressBar bar{path};
  RunHooks hooks;
  // Rows on the terminal would run into the bar.
  if (!output.is_standard_output()) hooks.progress = bar.hook();
  hooks.packet = [&, started = false](const Frame& frame, const Packet&,
                                      const Observation&) mutable {
    if (!std::exchange(started, true)) rows.set_start(frame.time);
  };
  Facts facts = run_engine(*open_capture(path, options.read), engine, options, hooks);
  bar.erase();
  tracker.conclude(facts);
  const std::uint64_t count = rows.finish();
  output.commit();
  warn_if_incomplete(path, facts);
  if (count == 0) complain(path + ": it holds no NVMe-oF or NFS command that can be read");
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command commands{
    .name = "commands",
    .operands = "CAPTURE",
    .summary = "List a capture's NVMe-oF and NFS commands",
    .description =
        "Lists each storage command with its status and its latency, and how much of that the "
        "target, the network and the initiator took. CSV and JSON give further columns.",
    .options = {{"Output",
                 {{"format",
                   "FORMAT",
                   "The default is text, or what the extension of -o implies.",
                   'f',
                   {"text", "csv", "json"}},
                  output_option()}},
                capture_options()},
    .run = run_commands};
}  // namespace commands
}  // namespace rdmascope
