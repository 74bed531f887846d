#include "report_outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "capture_options.h"
#include "command.h"
#include "report/html/html_report.h"
#include "report/json/json_report.h"
#include "report/json/report_reader.h"
#include "report/junit/junit_report.h"
#include "report/markdown/markdown_report.h"
#include "report/markdown/markup.h"
#include "report/story.h"
#include "report/text/text_report.h"
#include "rules/ci/coverage.h"
#include "rules/ci/gates.h"
#include "terminal.h"

namespace rdmascope {
namespace {

template <void (*write)(const Report&, std::ostream&)>
void unstyled(const Report& report, const TextStyle&, std::ostream& out) {
  write(report, out);
}

/// Text and Markdown about several captures leave out the overviews of the clean ones.
void write_text_with_missing(const Report& report, const TextStyle& style, std::ostream& out) {
  const std::vector<std::string> missing = missing_captures(report);
  if (!missing.empty() && report.captures.size() > 1)
    out << wrapped(missing_captures_sentence(missing), style.width, "", 2) << '\n';
  write_text(report, style, out);
}

void write_markdown_with_missing(const Report& report, std::ostream& out) {
  write_markdown(report, out);
  const std::vector<std::string> missing = missing_captures(report);
  if (!missing.empty() && report.captures.size() > 1)
    out << markdown_escaped(missing_captures_sentence(missing)) << '\n';
}

/// One capture, named by itself, is not meant to cover a baseline of many.
bool is_spot_check(const Arguments& arguments, const Report& report) {
  const auto& names = arguments.operands();
  return report.captures.size() == 1 &&
         (arguments.has("join") ||
          std::none_of(names.begin(), names.end(), [](const std::string& name) {
            std::error_code ignored;
            return std::filesystem::is_directory(name, ignored);
          }));
}

struct Format {
  std::string_view name;
  std::string_view extension;
  void (*write)(const Report&, const TextStyle&, std::ostream&);
  /// For the option of the same name; empty if there is none.
  std::string_view help;
};

constexpr Format formats[] = {
    {"text", ".txt", write_text_with_missing},
    {"json", ".json", unstyled<write_json>, "Also write the JSON report to this file."},
    {"junit", ".xml", unstyled<write_junit>, "Also write JUnit XML to this file."},
    {"markdown", ".md", unstyled<write_markdown_with_missing>,
     "Also write Markdown, for a ticket, to this file."},
    {"html", ".html", unstyled<write_html>, "Also write a page with charts to this file."},
};

std::string main_format(const Arguments& arguments) {
  if (arguments.has("format")) return arguments.text("format");
  for (const Format& format : formats) {
    if (arguments.text("output").ends_with(format.extension)) return std::string{format.name};
  }
  return "text";
}

int exit_status(const Report& report) {
  int status = exit_clean;
  for (const CaptureReport& capture : report.captures) {
    if (!capture.error.empty()) return exit_trouble;
    for (const Finding& finding : capture.findings) {
      if (capture.fails(finding, report.fail_on)) status = exit_findings;
    }
  }
  return status;
}

}  // namespace

OptionGroup report_options(const std::vector<std::string_view>& more_formats) {
  OptionGroup group{
      "The report",
      {{"format", "FORMAT", "The default is text, or what the extension of -o implies.", 'f'},
       output_option()}};
  for (const Format& format : formats) {
    group.options[0].choices.push_back(format.name);
    if (!format.help.empty()) group.options.push_back({format.name, "FILE", format.help});
  }
  for (const std::string_view format : more_formats) group.options[0].choices.push_back(format);
  group.options.insert(
      group.options.end(),
      {{.name = "fail-on",
        .value = "SEVERITY",
        .help = "Exit with 1 on a finding at least this severe. The default is error.",
        .choices = {"error", "warning", "note", "never"}},
       {"baseline", "FILE", "Fail only on what is new or worse than in this JSON report."},
       {"verbose", "", "Show every finding, stream and table in the text report.", 'v'},
       {.name = "color",
        .value = "WHEN",
        .help = "The default, auto, colours text on a terminal unless NO_COLOR is set.",
        .choices = {"auto", "always", "never"}}});
  return group;
}

ReportOutputs::ReportOutputs(const Arguments& arguments, std::vector<std::string> more_inputs)
    : arguments_{arguments} {
  if (arguments.has("baseline")) baseline_ = load_report(arguments.text("baseline"));
  std::vector<std::string> inputs = std::move(more_inputs);
  for (std::string& path : input_paths(arguments)) inputs.push_back(std::move(path));
  bool standard_output_taken = false;
  for (const Format& format : formats) {
    writers_[std::string{format.name}] = format.write;
    if (!arguments.has(format.name)) continue;
    add(std::string{format.name}, arguments.text(format.name), inputs);
    standard_output_taken |= outputs_.back().file.is_standard_output();
  }
  // `--json -` asks for JSON in place of the text.
  if (standard_output_taken && !arguments.has("format") && !arguments.has("output")) return;
  add(main_format(arguments), arguments.text("output", "-"), inputs);
}

void ReportOutputs::add(std::string format, const std::string& path,
                        const std::vector<std::string>& inputs) {
  const OutputFile& file = outputs_.emplace_back(std::move(format), path, inputs).file;
  for (const Output& other : outputs_) {
    const bool clash =
        file.is_standard_output()
            ? other.file.is_standard_output()
            : !file.destination().empty() && other.file.destination() == file.destination();
    if (clash && &other.file != &file) {
      throw UsageError{
          fmt::format("two reports would go to {}", path == "-" ? "standard output" : path)};
    }
  }
}

void ReportOutputs::set_writer(const std::string& format, ReportWriter writer) {
  writers_[format] = std::move(writer);
  const std::string name = arguments_.text("output");
  const bool implied = name.ends_with("." + format) || (format == "dot" && name.ends_with(".gv"));
  if (implied && !arguments_.has("format")) outputs_.back().format = format;
}

bool ReportOutputs::wants(std::string_view format) const {
  return std::any_of(outputs_.begin(), outputs_.end(),
                     [&](const Output& output) { return output.format == format; });
}

bool ReportOutputs::is_short_text() const {
  return outputs_.size() == 1 && wants("text") && !arguments_.has("verbose");
}

TextStyle ReportOutputs::style_for(const OutputFile& file) const {
  TextStyle style = file.is_standard_output() ? standard_output_style() : TextStyle{};
  if (const std::string when = arguments_.text("color", "auto"); when != "auto") {
    style.colour = when == "always";
  }
  style.verbose = arguments_.has("verbose");
  return style;
}

void ReportOutputs::gate(Report& report) const {
  const Policy& policy = site_policy(arguments_);
  for (const auto& [rule, settings] : policy.rules) {
    if (settings.severity == Severity::off) report.rules_off.insert(rule);
  }
  apply_gates(policy, baseline_ ? &*baseline_ : nullptr, report.captures);
  if (std::any_of(report.captures.begin(), report.captures.end(),
                  [](const CaptureReport& capture) { return capture.baseline_outdated; })) {
    complain(
        "findings were accepted only because an older release wrote the baseline; look at them, "
        "then renew the baseline with --json");
  }
  const bool covers_baseline = baseline_ && !is_spot_check(arguments_, report);
  const auto missing = note_missing_captures(covers_baseline ? &*baseline_ : nullptr, report);
  if (!missing.empty()) complain(missing_captures_sentence(missing));
}

int ReportOutputs::write(Report report) {
  gate(report);
  report.fail_on = parse_severity(arguments_.text("fail-on", "error")).value_or(Severity::off);
  const auto render = [&](Output& output) {
    writers_.at(output.format)(report, style_for(output.file), output.file.stream());
    output.file.finish();
  };
  // Files first, and all or none of them: a reader such as `head` may close standard output.
  for (Output& output : outputs_) {
    if (!output.file.is_standard_output()) render(output);
  }
  for (Output& output : outputs_) {
    if (!output.file.is_standard_output()) output.file.commit();
  }
  for (Output& output : outputs_) {
    if (output.file.is_standard_output()) render(output);
  }
  return complain_of_selectors(worst_first(report)) ? exit_trouble : exit_status(report);
}

int ReportOutputs::write(CaptureReport capture) {
  Report report;
  report.captures.push_back(std::move(capture));
  return write(std::move(report));
}

}  // namespace rdmascope
