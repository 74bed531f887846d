#include "run/annotate/annotate.h"

#include <fmt/format.h>

#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "capture/byte_stream.h"
#include "capture_options.h"
#include "command.h"
#include "memory_limit.h"
#include "output_file.h"
#include "pcapng_output.h"
#include "progress.h"
#include "rules/judge.h"
#include "terminal.h"

namespace rdmascope {
namespace {

/// Those of capture_options() that leave every frame in.
OptionGroup whole_capture_options() {
  OptionGroup group = capture_options();
  std::erase_if(group.options, [](const Option& option) {
    return option.name == "filter" || option.name == "from" || option.name == "until";
  });
  return group;
}

int run_annotate(const Arguments& arguments) {
  const std::string& path = arguments.only_operand("capture file");
  const RunOptions options = run_options(arguments);
  const MemoryLimit memory{arguments, path};
  OutputFile output{pcapng_destination(arguments), input_paths(arguments),
                    OutputFile::Holds::capture};
  const Rereadable input{path};

  Engine engine{options.engine_options(/*keep_notes=*/true)};
  ProgressBar bar{path};
  const auto progress = [&](std::uint64_t frames, std::optional<double> share) {
    memory.check(frames);
    bar.update(frames, share);
  };
  const Facts facts = run_engine(*input.open(), engine, options, {.progress = progress});
  bar.erase();
  warn_if_incomplete(path, facts);

  const std::vector<Finding> findings = judge(facts, options.policy).findings;
  try {
    write_annotated(input, engine, facts, findings, options.decode, output.stream());
  } catch (const ReadFault& fault) {
    throw InputError{fmt::format("{}: {}", input_name(path), fault.what())};
  }
  output.commit();
  complain(fmt::format("wrote {} with {}", counted(facts.totals.frames, "frame"),
                       counted(findings.size(), "finding")));
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command annotate{
    .name = "annotate",
    .operands = "CAPTURE",
    .summary = "Copy a capture with its verdicts as comments, for a Wireshark without the plugin",
    .description =
        "Writes every frame as pcapng, with the verdicts on it and the findings that cite it as "
        "packet comments. Any Wireshark shows those, and rdmascope_annotations.lua turns them into "
        "the plugin's fields, so that a report's filters work. Other comments stay; those of an "
        "earlier annotate are replaced.",
    .options = {{"What to write", {pcapng_output_option(), MemoryLimit::option()}},
                whole_capture_options()},
    .run = run_annotate};
}  // namespace commands
}  // namespace rdmascope
