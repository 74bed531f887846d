// Where a command's report goes, in which formats, and the exit status that it earns.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "model/report.h"
#include "options/arguments.h"
#include "output_file.h"
#include "report/text/layout.h"

namespace rdmascope {

/// --format, -o, --json, --junit, --html, --markdown, --fail-on, --baseline, --verbose and --color.
OptionGroup report_options(const std::vector<std::string_view>& more_formats = {});

using ReportWriter = std::function<void(const Report&, const TextStyle&, std::ostream&)>;

/// Make it before the work: it refuses bad destinations at once.
class ReportOutputs {
 public:
  /// `more_inputs` are files to protect besides those on the command line.
  explicit ReportOutputs(const Arguments& arguments, std::vector<std::string> more_inputs = {});

  /// Adds a format of the command's own, or replaces one.
  void set_writer(const std::string& format, ReportWriter writer);
  bool wants(std::string_view format) const;
  /// Whether the text without --verbose is all that will be written.
  bool is_short_text() const;
  /// Applies budgets, waivers and --baseline, writes every output, and returns the exit status.
  int write(Report report);
  int write(CaptureReport capture);

 private:
  struct Output {
    Output(std::string format_name, std::string path, const std::vector<std::string>& inputs)
        : format{std::move(format_name)}, file{std::move(path), inputs} {}
    std::string format;
    OutputFile file;
  };

  void add(std::string format, const std::string& path, const std::vector<std::string>& inputs);
  void gate(Report& report) const;
  TextStyle style_for(const OutputFile& file) const;

  const Arguments& arguments_;
  std::map<std::string, ReportWriter> writers_;
  std::optional<Report> baseline_;
  std::list<Output> outputs_;
};

}  // namespace rdmascope
