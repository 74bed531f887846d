#include "command.h"
#include "output_file.h"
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

int run_explain(const Arguments& arguments) {
  const std::string& id = arguments.only_operand("rule");
  const Rule* rule = find_rule(id);
  if (rule == nullptr) {
    complain(
        fmt::format("there is no rule '{}'; did you mean {}?\n'rdmascope rules' lists them all.",
                    id, likely_rules(id)));
    return exit_trouble;
  }
  print(explanation_text(*rule, standard_output_style()));
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command explain{
    .name = "explain",
    .operands = "RULE",
    .summary = "Say what a rule means, when it fires and what to do",
    .description = "Explains a rule, with the thresholds that a policy can change.",
    .run = run_explain,
    .operand_kind = OperandKind::rule};
}  // namespace commands
}  // namespace rdmascope
