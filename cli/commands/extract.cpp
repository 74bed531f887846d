#include "run/extract/extract.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "capture/joined.h"
#include "capture/spool.h"
#include "capture_options.h"
#include "command.h"
#include "output_file.h"
#include "pcapng_output.h"
#include "progress.h"
#include "rules/judge.h"
#include "run/extract/same_diagnosis.h"
#include "terminal.h"

namespace rdmascope {
namespace {

/// Enough to follow an incident, and few enough for an e-mail once the payloads are stripped.
constexpr std::uint64_t usual_most_frames = 10'000;
/// Where those few would be diagnosed differently.
constexpr std::uint64_t most_frames_for_a_diagnosis = 1'000'000;

/// The ids of the findings that --finding names, by id or by rule; without it, of all.
std::vector<std::uint32_t> chosen_findings(const Arguments& arguments, const std::string& name,
                                           const std::vector<Finding>& findings) {
  const std::string wanted = arguments.text("finding");
  std::vector<std::uint32_t> chosen;
  std::vector<std::string> known;
  for (const Finding& finding : findings) {
    if (wanted.empty() || wanted == finding.rule || wanted == std::to_string(finding.id))
      chosen.push_back(finding.id);
    known.push_back(fmt::format("{} ({})", finding.id, finding.rule));
  }
  if (!chosen.empty()) return chosen;
  if (findings.empty())
    throw InputError{name + ": there is no finding to extract; choose a stream with --stream"};
  throw InputError{fmt::format("{}: there is no finding '{}'; there {} {}", name, wanted,
                               known.size() == 1 ? "is" : "are", listed(known, 10))};
}

ExcerptPlan chosen_excerpt(const Arguments& arguments, const std::string& name, const Facts& facts,
                           const RunOptions& options, const ExtractOptions& extent,
                           const std::function<std::unique_ptr<FrameSource>()>& open) {
  const std::vector<Finding> findings = judge(facts, options.policy).findings;
  const std::optional<std::uint64_t> stream = arguments.number("stream");
  if (!stream) {
    return plan_excerpt(open, facts, options, findings, chosen_findings(arguments, name, findings),
                        extent,
                        arguments.number("max-frames", 1).value_or(most_frames_for_a_diagnosis));
  }
  if (*stream < no_stream && facts.streams.find(*stream) != nullptr)
    return {Subject::of_stream(facts, findings, *stream), extent};
  throw InputError{fmt::format("{}: there is no stream {}; it has {}, numbered from 0", name,
                               *stream, counted(facts.streams.size(), "stream"))};
}

int run_extract(const Arguments& arguments) {
  const bool by_stream = arguments.number("stream").has_value();
  if (by_stream && arguments.has("finding"))
    throw UsageError{"choose --finding or --stream, not both"};
  const std::vector<std::string> paths = capture_pieces(arguments);
  const RunOptions options = run_options(arguments);
  ExtractOptions extent{.strip_payloads = arguments.has("strip-payloads")};
  extent.context = arguments.number("context", 0, 100'000).value_or(extent.context);
  extent.most_frames =
      arguments.number("max-frames", 1).value_or(by_stream ? UINT64_MAX : usual_most_frames);
  OutputFile output{pcapng_destination(arguments), input_paths(arguments),
                    OutputFile::Holds::capture};

  if (paths.size() > 1 && std::any_of(paths.begin(), paths.end(), [](const std::string& path) {
        return path == "-" || std::filesystem::is_fifo(path);
      })) {
    throw UsageError{"--join takes no pipe here, as the capture is read twice"};
  }
  const Rereadable first{paths[0]};
  const auto open = [&] {
    return paths.size() == 1 ? first.open(options.read) : open_joined(paths, options.read);
  };
  ProgressBar bar{paths[0]};
  const Facts facts = gather_facts(*open(), options, {.progress = bar.hook()});
  bar.erase();
  warn_if_incomplete(paths[0], facts);

  const std::string name =
      paths[0] == "-" ? "standard input" : std::filesystem::path{paths[0]}.filename().string();
  const ExcerptPlan plan = chosen_excerpt(arguments, paths[0], facts, options, extent, open);
  const ExtractCounts counts =
      extract_frames(*open(), name, facts, options, plan.subject, plan.options, output.stream());
  output.commit();
  std::string note =
      fmt::format("wrote {} of {}", grouped(counts.written), counted(facts.totals.frames, "frame"));
  if (counts.left_out > 0)
    note += fmt::format("; {} more belong, and --max-frames would let them in",
                        grouped(counts.left_out));
  if (plan.widened) note += "; fewer would not get the same diagnosis";
  if (!plan.difference.empty()) note += "; analysed alone, the file " + plan.difference;
  complain(note);
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command extract{
    .name = "extract",
    .operands = "CAPTURE...",
    .summary = "Write the frames of a finding or a stream to a small pcapng, with comments",
    .description =
        "Writes the evidence for a finding, or a whole stream, with its handshake and some frames "
        "before and after. With neither --finding nor --stream, it writes the evidence for every "
        "finding. Stock Wireshark opens the file and shows our comments. Ids are those that "
        "analyze gives with the same options.",
    .options = {{"What to write",
                 {pcapng_output_option(),
                  {"finding", "ID", "A finding's id, or a rule's name for all of its findings."},
                  {"stream", "ID", "A stream's id."},
                  {"context", "N",
                   "Frames of the same traffic before and after. The default is 32."},
                  {"max-frames", "N",
                   "After this many, keep only the cited frames and their context. The default is "
                   "10000 for findings, or up to a million where the diagnosis needs them, and no "
                   "limit for a stream."},
                  {"strip-payloads", "",
                   "Cut each frame after its headers, for sending to a vendor. Addresses and keys "
                   "remain."},
                  pieces_option()}},
                capture_options(),
                selection_options()},
    .run = run_extract};
}  // namespace commands
}  // namespace rdmascope
