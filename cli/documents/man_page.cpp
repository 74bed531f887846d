#include "documents/man_page.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <map>

#include "help.h"
#include "version.h"

namespace rdmascope {
namespace {

std::string roff(std::string_view text) {
  return "\\&" + absl::StrReplaceAll(std::string{text}, {{"\\", "\\e"},
                                                         {"-", "\\-"},
                                                         {"'", "\\(aq"},
                                                         {"\"", "\\(dq"},
                                                         {"µ", "\\(mc"},
                                                         {"\n", "\n\\&"}});
}

std::string options_roff(const OptionGroup& group) {
  std::string text;
  for (const Option& option : group.options) {
    text += fmt::format(".TP\n.B \"{}\"\n{}\n", roff(option_synopsis(option)),
                        roff(option_help(option)));
  }
  return text;
}

std::string commands_roff() {
  // Options that several commands share are described under the first.
  std::map<std::string, std::string_view> described_under;
  std::string text;
  for (const Command* command : all_commands()) {
    text += fmt::format(".SS \"{} {}\"\n{}\n", command->name, roff(command->operands),
                        roff(command->description));
    for (const OptionGroup& group : command->options) {
      const std::string options = options_roff(group);
      const auto [first, is_new] = described_under.try_emplace(options, command->name);
      if (is_new || group.options.size() < 3) {
        text += fmt::format(".PP\n.I \"{}\"\n{}", roff(group.title), options);
      } else {
        text += fmt::format(".PP\n.IR \"{}\" :\nthe options of\n.BR {} .\n", roff(group.title),
                            first->second);
      }
    }
  }
  return text;
}

}  // namespace

std::string man_page() {
  return fmt::format(R"(.TH RDMASCOPE 1 "" "rdmascope {}" "User Commands"
.SH NAME
rdmascope \- {}
.SH SYNOPSIS
.B rdmascope
.RB [ analyze ]
.IR CAPTURE "... [" OPTION ...]
.br
.B rdmascope
.IR COMMAND " [" OPERAND "...] [" OPTION ...]
.SH DESCRIPTION
.B rdmascope
reads packet captures of RDMA traffic and says what went wrong, on what evidence, and what to change.
Every command takes
.B \-\-help
and
.BR \-\-version .
.SH COMMANDS
{}.SH EXIT STATUS
{}
.SH ENVIRONMENT
.TP
.B NO_COLOR
If set and not empty, text is not coloured.
.TP
.B TMPDIR
Where a pipe is kept when it must be read twice.
.SH EXAMPLES
.nf
rdmascope job.pcap \-\-html job.html
rdmascope captures/ \-\-policy site.toml \-\-baseline good.json \-\-junit rdma.xml
.fi
.SH SEE ALSO
.BR tcpdump (8),
.BR tshark (1),
.BR pcap\-filter (7)
)",
                     version, program_summary, commands_roff(), roff(exit_status_help));
}

}  // namespace rdmascope
