#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "capture/byte_stream.h"
#include "capture/live.h"
#include "capture_options.h"
#include "command.h"
#include "options/sizes.h"
#include "options/times.h"
#include "report/text/text_report.h"
#include "report_outputs.h"
#include "run/watch/watcher.h"
#include "signals.h"
#include "watch/metrics_server.h"
#include "watch/outputs.h"

namespace rdmascope {
namespace {

void refuse_idle_watch_options(const Arguments& arguments) {
  constexpr std::pair<const char*, const char*> needs[] = {{"ring", "keep"},
                                                           {"quota", "keep"},
                                                           {"max-series", "metrics"},
                                                           {"hook-timeout", "on-finding"},
                                                           {"duration", "interface"},
                                                           {"hook-rate", "on-finding"},
                                                           {"snap-length", "interface"}};
  for (const auto& [option, needed] : needs) {
    if (arguments.has(option) && !arguments.has(needed))
      throw UsageError{fmt::format("--{} needs --{}", option, needed)};
  }
  for (const char* option : {"events", "keep", "on-finding", "interface"}) {
    if (arguments.has(option) && arguments.text(option).empty())
      throw UsageError{fmt::format("--{} needs a name", option)};
  }
  if (arguments.operands().size() != (arguments.has("interface") ? 0U : 1U))
    throw UsageError{"name one thing to watch: -i DEVICE, or - for a pipe"};
  if (arguments.has("interface") && (arguments.has("from") || arguments.has("until")))
    throw UsageError{"--from and --until are for a recording; for a device, see --duration"};
}

watch::KeepOptions keep_options(const Arguments& arguments) {
  constexpr std::uint64_t least_ring = 64'000;
  const auto size_of = [&](const char* option, std::uint64_t otherwise) {
    return arguments.has(option) ? size_option(option, arguments.text(option)) : otherwise;
  };
  const std::uint64_t quota = size_of("quota", 4'000'000'000);
  const std::uint64_t ring =
      size_of("ring", std::clamp<std::uint64_t>(quota / 2, least_ring, 256'000'000));
  if (ring < least_ring) throw UsageError{"--ring must be at least 64k"};
  if (quota < 2 * ring) {
    throw UsageError{
        fmt::format("--quota must be at least {}, twice the ring, to hold it and a report",
                    human_bytes(2.0 * static_cast<double>(ring)))};
  }
  return {arguments.text("keep"), ring, quota};
}

watch::WatchOptions watch_options(const Arguments& arguments) {
  watch::WatchOptions options{run_options(arguments)};
  if (arguments.has("window")) options.window = duration_option("window", arguments.text("window"));
  if (options.window < 2 * second || options.window > 24 * 3600 * second)
    throw UsageError{"--window takes a duration from 2s to 24h"};
  if (arguments.has("keep")) options.keep = keep_options(arguments);
  return options;
}

std::optional<watch::HookOptions> hook_options(const Arguments& arguments) {
  if (!arguments.has("on-finding")) return std::nullopt;
  watch::HookOptions hook{arguments.text("on-finding")};
  if (arguments.has("hook-timeout"))
    hook.timeout = duration_option("hook-timeout", arguments.text("hook-timeout"));
  hook.runs_a_minute = arguments.number("hook-rate", 1, 1'000'000).value_or(hook.runs_a_minute);
  return hook;
}

bool is_standard_output(const std::string& path) {
  struct stat named {};
  struct stat output {};
  return path == "-" || (stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
                         named.st_dev == output.st_dev && named.st_ino == output.st_ino &&
                         !S_ISCHR(named.st_mode));
}

/// "-" for standard output. Makes the file, and refuses one that events would damage.
std::optional<std::string> events_destination(const Arguments& arguments) {
  if (!arguments.has("events")) return std::nullopt;
  const std::string path =
      is_standard_output(arguments.text("events")) ? "-" : arguments.text("events");
  for (const char* option : {"output", "json", "junit", "markdown", "html"}) {
    std::error_code ignored;
    const auto place = [&](const std::string& name) {
      return name == "-" ? std::filesystem::path{name}
                         : std::filesystem::weakly_canonical(
                               std::filesystem::absolute(name, ignored), ignored);
    };
    if (arguments.has(option) && place(arguments.text(option)) == place(path))
      throw UsageError{fmt::format("--events and --{} name the same place", option)};
  }
  if (path == "-" && arguments.text("format", "text") != "text" && !arguments.has("output"))
    throw UsageError{"the events take standard output, so name a file for the last report with -o"};
  // Opening a named pipe would wait for its reader.
  if (std::error_code ignored; std::filesystem::is_fifo(path, ignored)) return path;
  refuse_as_text_output(path, input_paths(arguments));
  if (path == "-") return path;
  const int descriptor =
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
  if (descriptor < 0) throw InputError{fmt::format("{}: {}", path, std::strerror(errno))};
  close(descriptor);
  return path;
}

std::unique_ptr<FrameSource> open_watched(const Arguments& arguments, const ReadOptions& read,
                                          LiveObserver& observer) {
  if (!arguments.has("interface")) return open_capture(arguments.operands()[0], read);
  LiveOptions live{.device = arguments.text("interface"),
                   .snap_length = static_cast<std::uint32_t>(
                       arguments.number("snap-length", 0, 262'144).value_or(0)),
                   .observer = &observer};
  if (arguments.has("duration"))
    live.duration = duration_option("duration", arguments.text("duration"));
  return open_live(live, read);
}

int run_watch(const Arguments& arguments) {
  refuse_idle_watch_options(arguments);
  const watch::WatchOptions options = watch_options(arguments);
  const std::optional<watch::HookOptions> hook = hook_options(arguments);
  const std::optional<std::string> events = events_destination(arguments);
  // Its drafts of the reports would otherwise lie about for months.
  std::ignore = ReportOutputs{arguments};
  const bool live = arguments.has("interface");
  const std::string name = live ? arguments.text("interface") : arguments.operands()[0];

  const InterruptStopsReading interrupt{true};
  // A reader that goes away costs its own events, and no more.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGUSR1, [](int) { watch::request_save(); });
  watch::Tallies tallies;
  watch::Metrics metrics{arguments.number("max-series", 1, 1'000'000).value_or(1024)};
  std::optional<watch::Console> console{std::in_place, input_name(name)};
  CaptureReport report;
  {
    watch::Outputs outputs{*console, tallies, events, hook};
    std::optional<watch::MetricsServer> server;
    if (arguments.has("metrics"))
      server.emplace(arguments.text("metrics"), [&] { return metrics.text(tallies); });
    watch::Watcher watcher{options, outputs, tallies, server ? &metrics : nullptr};
    if (server) console->say("serving metrics at " + server->url());
    const auto source = open_watched(arguments, options.run.read, watcher);
    if (live) console->say(fmt::format("watching {}; Ctrl-C or SIGTERM stops and reports", name));
    report = watcher.run(*source, name);
  }
  if (tallies.lost_events != 0)
    console->say(counted(tallies.lost_events, "event") + " could not be written");

  ReportOutputs outputs{arguments};
  if (events == "-" && !arguments.has("output")) {
    outputs.set_writer("text", [&](const Report& last, const TextStyle& style, std::ostream&) {
      std::ostringstream text;
      write_text(last, {.verbose = style.verbose}, text);
      console->end_with(text.str());
    });
  } else {
    console.reset();
  }
  const int status = outputs.write(std::move(report));
  return tallies.lost_events + tallies.failed_saves != 0 ? exit_trouble : status;
}

OptionGroup last_report_options() {
  OptionGroup group = report_options();
  group.title = "The last report";
  // A baseline describes a whole capture, which a window is not.
  std::erase_if(group.options, [](const Option& option) { return option.name == "baseline"; });
  return group;
}

}  // namespace

namespace commands {
extern const Command watch{
    .name = "watch",
    .operands = "-i DEVICE | -",
    .summary = "Watch a link without end: raise incidents, and keep their packets",
    .description =
        "Runs the rules of analyze over one window of time after another. Each warning or error is "
        "raised once, updated, and cleared when it has gone. On a pipe, or a file, the packets' "
        "own "
        "times drive it. Ctrl-C or SIGTERM ends it with a last report, and SIGUSR1 saves the ring.",
    .options =
        {{"Watching",
          {{"interface", "DEVICE", "A network interface or an RDMA device.", 'i'},
           {"snap-length", "N", "Keep this many bytes of each frame. The default is all.", 's'},
           {"duration", "TIME", "Stop after this long: 30, 5m, 12h."},
           {"window", "TIME",
            "Judge this much at a time, and clear what has been gone for as long. The default is "
            "60s."},
           {"events", "FILE", "Append a line of JSON for each event; - for standard output."}}},
         {"Keeping packets",
          {{"keep", "FOLDER", "Save a capture and a report there for each incident."},
           {"ring", "SIZE", "Memory for recent packets. The default is 256M."},
           {"quota", "SIZE",
            "Remove the oldest saved files to stay below this. The default is 4G."}}},
         {"Telling others",
          {{"metrics", "ADDRESS:PORT",
            "Serve /metrics for Prometheus there, as on 127.0.0.1:9464."},
           {"max-series", "N",
            "Count this many combinations of hosts and priority apart. The default is 1024."},
           {"on-finding", "PROGRAM", "Run this, with no shell, with each event on standard input."},
           {"hook-timeout", "TIME", "Kill that program after this long. The default is 10s."},
           {"hook-rate", "N", "Run it at most this many times a minute. The default is 60."}}},
         capture_options(),
         last_report_options()},
    .run = run_watch};
}  // namespace commands
}  // namespace rdmascope
