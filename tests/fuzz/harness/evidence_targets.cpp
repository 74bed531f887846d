#include "fuzz/harness/evidence_targets.h"

#include <algorithm>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "analysis/evidence/counters/counter_files.h"
#include "analysis/evidence/logs/log_reader.h"
#include "base/error.h"
#include "report/evidence/evidence_pages.h"
#include "report/evidence/evidence_sections.h"
#include "report/json/json_report.h"
#include "report/text/text_report.h"
#include "support/paths.h"
#include "support/trace.h"

namespace rdmascope::test::fuzz {
namespace {

/// Gives its bytes in pieces, as a pipe does.
class PiecewiseBytes final : public ByteStream {
 public:
  PiecewiseBytes(Bytes bytes, std::size_t piece) : bytes_{bytes}, piece_{piece} {}

  std::size_t read(std::span<std::uint8_t> into) override {
    const std::size_t count = std::min({into.size(), bytes_.size(), piece_});
    std::copy_n(bytes_.begin(), count, into.begin());
    bytes_ = bytes_.subspan(count);
    return count;
  }
  std::optional<double> progress() const override { return std::nullopt; }
  bool interrupted() const override { return false; }

 private:
  Bytes bytes_;
  std::size_t piece_;
};

void insist(bool kept, const char* what) {
  if (!kept) throw std::logic_error{what};
}

void check_rendering(CaptureReport capture) {
  Report report;
  report.captures.push_back(std::move(capture));
  std::ostringstream text;
  write_text(report, {.verbose = true}, text);
  insist(text.str().find('\x1b') == std::string::npos, "an escape code reached the terminal");
  std::ostringstream json;
  write_json(report, json);
  insist(Json::accept(json.str()), "the JSON is malformed");
}

/// One request that is retried and never answered.
void join_to_a_capture(const evidence::Evidence& given) {
  static const CaptureReport unanswered = [] {
    Trace trace;
    trace.reserve(6);
    for (Nanos retry = 1; retry <= 6; ++retry)
      trace.push_back({retry * second, build_frame({}, {.psn = 7})});
    return analyze(trace);
  }();
  CaptureReport capture = unanswered;
  evidence::add_evidence(given, {}, capture);
  check_rendering(std::move(capture));
}

std::string contents_of_sample(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream{file}.rdbuf();
  return text.str();
}

/// The paths under a folder of testdata/ that contain `part`, sorted.
std::vector<std::string> samples_under(const std::string& folder, std::string_view part) {
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{testdata(folder)}) {
    if (entry.is_regular_file() &&
        entry.path().lexically_relative(testdata(folder)).string().find(part) != std::string::npos)
      files.push_back(entry.path().string());
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace

void run_log(Bytes input) {
  const auto read_in = [&](std::size_t piece) {
    evidence::LogReader reader;
    try {
      reader.read(std::make_unique<PiecewiseBytes>(input, piece), "fuzz");
    } catch (const InputError&) {
      return evidence::Logs{};
    }
    return std::move(reader).finish();
  };
  const evidence::Evidence given{.has_logs = true, .logs = read_in(SIZE_MAX)};
  // How much is kept before damage in compressed data depends on how it arrives.
  if (!given.logs.files.empty() && given.logs.files[0].damage.empty()) {
    const auto same = [](const evidence::LogEvent& a, const evidence::LogEvent& b) {
      return a.line == b.line && a.message == b.message;
    };
    insist(std::ranges::equal(given.logs.events, read_in(61).events, same),
           "a pipe and a file gave different errors");
  }
  join_to_a_capture(given);
  const std::string page = evidence::explanation_of(std::string{input.begin(), input.end()}, {});
  insist(page.find('\x1b') == std::string::npos, "an escape code reached the terminal");
}

void run_counter_files(Bytes input) {
  const auto* parting = std::find(input.data(), input.data() + input.size(), '\f');
  const evidence::CounterFiles files{"192.0.2.1", "", "before", "after"};
  evidence::Evidence given{.has_counters = true};
  try {
    evidence::Reading earlier;
    evidence::Reading later;
    evidence::read_counter_file(std::string{input.data(), parting}, "before", earlier);
    const Bytes rest =
        input.subspan(std::min(input.size(), static_cast<std::size_t>(parting - input.data()) + 1));
    evidence::read_counter_file(std::string{rest.begin(), rest.end()}, "after", later);
    for (const evidence::Rise& rise : evidence::compare_readings(files, later, later).rises)
      insist(rise.count == 0, "a counter rose against itself");
    given.hosts.push_back(evidence::compare_readings(files, std::move(earlier), std::move(later)));
  } catch (const InputError&) {
    return;
  }
  check_rendering(evidence::counters_report(given, {}));
  join_to_a_capture(given);
}

std::vector<Buffer> log_seeds(const Captures& /*captures*/, std::size_t most_bytes) {
  std::vector<Buffer> seeds;
  for (const std::string& file : samples_under("logs", ".log")) {
    std::istringstream lines{contents_of_sample(file)};
    seeds.emplace_back();
    for (std::string line; std::getline(lines, line);) {
      if (seeds.back().size() + line.size() >= most_bytes / 2) seeds.emplace_back();
      seeds.back().insert(seeds.back().end(), line.begin(), line.end());
      seeds.back().push_back('\n');
    }
  }
  return seeds;
}

std::vector<Buffer> counter_seeds(const Captures& /*captures*/, std::size_t most_bytes) {
  std::vector<Buffer> seeds;
  for (const std::string& file : samples_under("counters", ".before")) {
    const std::string later = std::string{file}.replace(file.rfind(".before"), 7, ".after");
    const std::string both = contents_of_sample(file) + '\f' + contents_of_sample(later);
    if (both.size() <= most_bytes) seeds.emplace_back(both.begin(), both.end());
  }
  return seeds;
}

}  // namespace rdmascope::test::fuzz
