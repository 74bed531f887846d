#include "command.h"
#include "output_file.h"
#include "report/manual/rule_pages.h"
#include "terminal.h"

namespace rdmascope {
namespace {

int run_rules(const Arguments& arguments) {
  if (!arguments.operands().empty()) {
    throw UsageError{"rules takes no operand; for one rule, use: rdmascope explain " +
                     arguments.operands()[0]};
  }
  const std::string format = arguments.text("format");
  print(format == "markdown" ? rules_markdown()
        : format == "json"   ? rules_json()
                             : rules_text(standard_output_style()));
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command rules{
    .name = "rules",
    .summary = "List the rules",
    .description =
        "Lists every rule with its default severity. Markdown and JSON give their full text.",
    .options =
        {{"Output",
          {{"format", "FORMAT", "The default is text.", 'f', {"text", "markdown", "json"}}}}},
    .run = run_rules,
    .operand_kind = OperandKind::none};
}  // namespace commands
}  // namespace rdmascope
