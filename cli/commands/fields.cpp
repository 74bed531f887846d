#include "command.h"
#include "output_file.h"
#include "report/manual/field_pages.h"
#include "terminal.h"

namespace rdmascope {
namespace {

int run_fields(const Arguments& arguments) {
  if (!arguments.operands().empty()) throw UsageError{"fields takes no operand"};
  print(arguments.text("format") == "markdown"
            ? fields_markdown()
            : table_text(field_table(), standard_output_style()));
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command fields{
    .name = "fields",
    .summary = "List the fields of decode and the Wireshark plugin",
    .description = "Lists every field that decode prints and that a Wireshark filter can use.",
    .options = {{"Output",
                 {{"format", "FORMAT", "The default is text.", 'f', {"text", "markdown"}}}}},
    .run = run_fields,
    .operand_kind = OperandKind::none};
}  // namespace commands
}  // namespace rdmascope
