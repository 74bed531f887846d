#include <algorithm>

#include "capture/joined.h"
#include "capture/pcapng_writer.h"
#include "capture_options.h"
#include "command.h"
#include "output_file.h"
#include "pcapng_output.h"
#include "progress.h"
#include "terminal.h"

namespace rdmascope {
namespace {

/// Those of capture_options() that choose frames.
OptionGroup frame_choice_options() {
  OptionGroup group = capture_options();
  std::erase_if(group.options, [](const Option& option) {
    return option.name != "filter" && option.name != "from" && option.name != "until";
  });
  return group;
}

int run_convert(const Arguments& arguments) {
  const std::vector<std::string> paths = capture_pieces(arguments);
  const ReadOptions options = run_options(arguments).read;
  OutputFile output{pcapng_destination(arguments), input_paths(arguments),
                    OutputFile::Holds::capture};
  const auto source = open_joined(paths, options);
  PcapngWriter writer{output.stream()};
  ProgressBar bar{paths[0]};
  std::uint64_t frames = 0;
  for (FrameBatch batch; source->next(batch);) {
    for (const Frame& frame : batch.frames) writer.write(frame, source->info());
    frames += batch.frames.size();
    bar.update(frames, source->progress());
    // Wireshark may be showing a live pipe.
    if (!source->progress()) output.stream().flush();
  }
  for (const RecordedName& name : source->info().names) writer.write_name(name);
  writer.write_drop_counts(source->info());
  output.commit();
  bar.erase();
  for (const ReadProblem& problem : source->info().problems) {
    complain((paths.size() == 1 ? paths[0] + ": " : "") + problem.message);
  }
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command convert{
    .name = "convert",
    .operands = "CAPTURE...",
    .summary = "Rewrite any capture that rdmascope reads as a pcapng that Wireshark opens",
    .description =
        "Writes the frames, interfaces and drop counts of a capture as pcapng. Native InfiniBand "
        "from tcpdump (link type 247), which Wireshark 4.0 refuses, becomes ERF. A damaged capture "
        "is written up to the damage. Comments are not carried over.",
    .options = {{"What to write", {pcapng_output_option(), pieces_option()}},
                frame_choice_options()},
    .run = run_convert};
}  // namespace commands
}  // namespace rdmascope
