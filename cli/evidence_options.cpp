#include "evidence_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "analysis/evidence/counters/counter_files.h"
#include "analysis/evidence/queue_pairs.h"
#include "rules/evidence/counter_checks.h"
#include "run/inputs.h"
#include "terminal.h"

namespace rdmascope {
namespace {

evidence::CounterFiles counter_files_named(const std::string& word) {
  const std::size_t equals = word.find('=');
  std::size_t comma = word.find(',', equals);
  if (equals == 0 || comma == std::string::npos || comma == equals + 1 || word.ends_with(',')) {
    throw UsageError{
        fmt::format("'{}' is not HOST=BEFORE,AFTER: a host's address or name, and its "
                    "counters from before and after the run",
                    word)};
  }
  // A file's name may have a comma of its own.
  std::error_code ignored;
  for (std::size_t at = comma; at != std::string::npos; at = word.find(',', at + 1)) {
    if (std::filesystem::exists(word.substr(equals + 1, at - equals - 1), ignored) &&
        std::filesystem::exists(word.substr(at + 1), ignored))
      comma = at;
  }
  const std::size_t slash = std::min(word.find('/'), equals);
  if (slash == 0) throw UsageError{fmt::format("'{}' names no host before its device", word)};
  return {word.substr(0, slash), slash == equals ? "" : word.substr(slash + 1, equals - slash - 1),
          word.substr(equals + 1, comma - equals - 1), word.substr(comma + 1)};
}

/// A folder stands for the files beneath it, as a job that writes a log for each rank leaves them.
std::vector<std::string> log_paths(const Arguments& arguments) {
  const auto any_file = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) && !looks_like_capture(file);
  };
  return paths_of(expand_folders(arguments.texts("log"), any_file, "log"));
}

}  // namespace

OptionGroup evidence_options() {
  return {
      "Logs and counters",
      {{.name = "log",
        .value = "FILE",
        .help = "Tie the RDMA errors of an NCCL, UCX or kernel log to the findings, and take host "
                "names and ranks from it. It may be compressed, or a folder. May be repeated.",
        .repeatable = true},
       {.name = "counters",
        .value = "HOST=BEFORE,AFTER",
        .help = "Check the findings against a host's counters. Each reading is a file or a folder: "
                "a snapshot, sysfs, or the output of rdma, ethtool, SONiC or a Prometheus "
                "exporter. May be repeated.",
        .repeatable = true}}};
}

std::vector<evidence::CounterFiles> counter_files_in(const std::vector<std::string>& words) {
  std::vector<evidence::CounterFiles> files;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (std::find(words.begin(), word, *word) == word) files.push_back(counter_files_named(*word));
  }
  return files;
}

std::vector<std::string> paths_in(const std::vector<evidence::CounterFiles>& counters) {
  std::vector<std::string> paths;
  for (const evidence::CounterFiles& files : counters) {
    for (const std::string& path : {files.before, files.after}) {
      const std::vector<std::string> beneath = evidence::files_of_reading(path);
      paths.insert(paths.end(), beneath.begin(), beneath.end());
    }
  }
  return paths;
}

std::vector<std::string> with_evidence_paths(const Arguments& arguments,
                                             std::vector<std::string> paths) {
  for (const auto& more :
       {paths_in(counter_files_in(arguments.texts("counters"))), log_paths(arguments)})
    paths.insert(paths.end(), more.begin(), more.end());
  return paths;
}

evidence::Evidence read_evidence(const Arguments& arguments, RunOptions& options) {
  if (std::ranges::count(with_evidence_paths(arguments, arguments.operands()), "-") > 1)
    throw UsageError{"standard input can be read only once"};
  evidence::Evidence read =
      read_evidence(log_paths(arguments), counter_files_in(arguments.texts("counters")));
  evidence::apply_host_settings(read, options.policy);
  options.connections = evidence::known_connections(read, HostNames{options.policy.host_names});
  return read;
}

evidence::Evidence read_evidence(const std::vector<std::string>& logs,
                                 const std::vector<evidence::CounterFiles>& counters) {
  evidence::Evidence read = evidence::load_evidence(logs, counters);
  for (const std::string& error : read.errors) complain(error);
  for (const evidence::LogFile& file : read.logs.files) {
    if (file.lines == 0 && file.damage.empty()) complain(file.path + ": this log is empty");
    if (!file.damage.empty())
      complain(fmt::format("{}: after line {}: {}", file.path, file.lines, file.damage));
  }
  for (const evidence::HostCounters& host : read.hosts) {
    for (const std::string& note : host.notes)
      complain(fmt::format("counters of {}: {}", host.host, note));
  }
  return read;
}

}  // namespace rdmascope
