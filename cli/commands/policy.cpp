#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "capture_options.h"
#include "command.h"
#include "output_file.h"
#include "report/policy_draft.h"
#include "rules/judge.h"

namespace rdmascope {
namespace {

int run_policy(const Arguments& arguments) {
  const std::string& path = arguments.only_operand("capture file");
  const RunOptions options = run_options(arguments);
  OutputFile output{arguments};
  const Facts facts = read_facts(path, options);
  warn_if_incomplete(path, facts);
  const auto& speakers = facts.fabric.speakers;
  const bool dcbx = std::any_of(speakers.begin(), speakers.end(),
                                [](const LldpSpeaker& speaker) { return !speaker.dcbx.empty(); });
  if (facts.totals.rdma_packets == 0 && facts.streams.empty() && facts.fabric.pauses.empty() &&
      !dcbx) {
    throw InputError{printable(path) + ": holds no RDMA, PFC or DCBX to draw a policy from"};
  }
  output.stream() << draft_policy(path, facts, judge(facts, options.policy), options.policy);
  output.commit();
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command policy{
    .name = "policy",
    .operands = "CAPTURE",
    .summary = "Draft a policy from a known-good capture",
    .description =
        "Prints a commented policy file with the classes, priorities and link speed that a healthy "
        "capture shows. What the capture only suggests is commented out. Pass the file with "
        "--policy to hold other captures to it.",
    .options = {{"Output", {output_option()}}, capture_options()},
    .run = run_policy};
}  // namespace commands
}  // namespace rdmascope
