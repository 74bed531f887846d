#include <absl/strings/str_replace.h>

#include "command.h"
#include "output_file.h"
#include "report/evidence/evidence_pages.h"
#include "report/manual/rule_pages.h"
#include "terminal.h"

namespace rdmascope {
namespace {

/// The rules whose ids hold `word`, or else the nearest.
std::string likely_rules(const std::string& word) {
  std::vector<std::string_view> ids;
  std::vector<std::string_view> matches;
  for (const Rule* rule : all_rules()) {
    ids.push_back(rule->id);
    if (word.size() > 2 && rule->id.find(word) != std::string::npos) matches.push_back(rule->id);
  }
  if (matches.empty()) matches.push_back(nearest(word, ids));
  return fmt::format("{}", fmt::join(matches, " or "));
}

std::string why_unknown(const std::string& subject) {
  if (subject.find(' ') != std::string::npos)
    return "that is no rule, status or counter, nor an RDMA error of NCCL, UCX or the kernel";
  if (!subject.empty() && subject.find_first_not_of("0123456789") == std::string::npos)
    return fmt::format("there is no completion status {}; they run from 0 to 23", subject);
  const bool near_rule = find_rule(absl::StrReplaceAll(subject, {{"_", "-"}})) != nullptr;
  if (subject.find('_') != std::string::npos && !near_rule) {
    return fmt::format("there is no status or counter '{}'; did you mean {}?", subject,
                       nearest(subject, evidence::explained_names()));
  }
  return fmt::format("there is no rule '{}'; did you mean {}?\n'rdmascope rules' lists them all.",
                     subject, likely_rules(subject));
}

int run_explain(const Arguments& arguments) {
  if (arguments.operands().empty())
    throw UsageError{"name a rule, a completion status or a counter, or quote a line of a log"};
  // A line that was pasted without quotes arrives as many words.
  const std::string subject = fmt::format("{}", fmt::join(arguments.operands(), " "));
  const TextStyle style = standard_output_style();
  const Rule* rule = find_rule(subject);
  const std::string text =
      rule != nullptr ? explanation_text(*rule, style) : evidence::explanation_of(subject, style);
  if (text.empty()) {
    complain(why_unknown(subject));
    return exit_trouble;
  }
  print(text);
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command explain{
    .name = "explain",
    .operands = "RULE|STATUS|COUNTER|LINE",
    .summary = "Explain a rule, a completion status, a counter or a line of a log",
    .description =
        "Explains a rule, with the thresholds that a policy can change. For a completion status "
        "(12, IBV_WC_RETRY_EXC_ERR), a counter (packet_seq_err) or a quoted line of an NCCL, UCX "
        "or kernel log, it says what that means, what it looks like on the wire, and what to "
        "capture.",
    .run = run_explain,
    .operand_kind = OperandKind::rule};
}  // namespace commands
}  // namespace rdmascope
