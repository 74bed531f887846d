#include "command.h"
#include "documents/completion.h"
#include "documents/man_page.h"
#include "output_file.h"

namespace rdmascope {
namespace {

int run_generate(const Arguments& arguments) {
  const std::string format = arguments.text("format");
  if (format.empty() || !arguments.operands().empty())
    throw UsageError{"give --format man, bash or zsh"};
  OutputFile output{arguments};
  output.stream() << (format == "man"    ? man_page()
                      : format == "bash" ? bash_completion()
                                         : zsh_completion());
  output.commit();
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command generate{
    .name = "generate",
    .summary = "Print the man page or a shell's completion script",
    .description =
        "Prints the man page, or the completion script for bash or zsh. The package installs all "
        "three.",
    .options = {{"Output",
                 {{"format", "FORMAT", "What to print.", 'f', {"man", "bash", "zsh"}},
                  output_option()}}},
    .run = run_generate,
    .operand_kind = OperandKind::none};
}  // namespace commands
}  // namespace rdmascope
