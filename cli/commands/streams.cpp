#include "base/error.h"
#include "capture_options.h"
#include "command.h"
#include "output_file.h"
#include "report/json/stream_rows.h"
#include "report/tables.h"
#include "rules/judge.h"
#include "rules/selection.h"
#include "terminal.h"

namespace rdmascope {
namespace {

int run_streams(const Arguments& arguments) {
  const std::string& path = arguments.only_operand("capture file");
  const RunOptions options = run_options(arguments);
  OutputFile output{arguments};
  Facts facts = read_facts(path, options);
  warn_if_incomplete(path, facts);
  Diagnosis chosen{.names = host_names(facts, options.policy)};
  narrow_diagnosis(facts, options.policy, chosen);
  if (chosen.selected) {
    if (const auto& unmatched = chosen.selected->unmatched; !unmatched.empty())
      throw InputError{unmatched.begin()->first + ": " + unmatched.begin()->second};
    facts.streams = selected_streams(facts.streams, *chosen.selected);
  }

  const std::string name = arguments.text("output");
  const std::string format = arguments.text("format", name.ends_with(".csv")    ? "csv"
                                                      : name.ends_with(".json") ? "json"
                                                                                : "text");
  const Nanos start = facts.census.span.first.time;
  std::ostream& out = output.stream();
  if (format == "csv") {
    write_streams_csv(facts.streams, start, out);
  } else if (format == "json") {
    out << R"({"streams": )";
    write_streams_json(facts.streams, start, out);
    out << "}\n";
  } else {
    out << table_text(stream_table(facts.streams, chosen.names),
                      output.is_standard_output() ? standard_output_style() : TextStyle{});
  }
  output.commit();
  return exit_clean;
}

}  // namespace

namespace commands {
extern const Command streams{
    .name = "streams",
    .operands = "CAPTURE",
    .summary = "List a capture's streams",
    .description =
        "Lists the streams of a capture. A stream is the requests from one QP to another, with the "
        "responses to them. CSV and JSON give every column of the JSON report.",
    .options = {{"Output",
                 {{"format",
                   "FORMAT",
                   "The default is text, or what the extension of -o implies.",
                   'f',
                   {"text", "csv", "json"}},
                  output_option()}},
                capture_options(),
                selection_options()},
    .run = run_streams};
}  // namespace commands
}  // namespace rdmascope
