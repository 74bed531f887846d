#include "capture_options.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "model/report.h"
#include "options/times.h"
#include "progress.h"
#include "signals.h"
#include "terminal.h"

namespace rdmascope {

Option policy_option() {
  return {"policy", "FILE", "What the site expects of its fabric, in TOML.", 'p'};
}

const Policy& site_policy(const Arguments& arguments) {
  static const Policy policy = [&] {
    const std::string path = arguments.text("policy");
    Policy loaded = arguments.has("policy") ? load_policy(path) : Policy{};
    // A failed export leaves an empty file, which would drop every budget unnoticed.
    if (loaded.is_empty) complain(path + ": this policy sets nothing, so the defaults apply");
    if (arguments.has("hosts-file")) load_hosts_file(arguments.text("hosts-file"), loaded);
    return loaded;
  }();
  return policy;
}

OptionGroup capture_options() {
  return {
      "Reading the capture",
      {policy_option(),
       {"hosts-file", "FILE", "Names for addresses, laid out as in /etc/hosts."},
       {"filter", "BPF", "Read only the frames that match this tcpdump expression."},
       {"from", "TIME",
        "Skip what comes before this: a time from the first frame (2.5, 250ms), a date and time "
        "with its zone (2026-03-01T12:00:00Z) or Unix time (@1772366400)."},
       {"until", "TIME", "Skip what comes after this."},
       {.name = "roce-port",
        .value = "N",
        .help = "A UDP port besides 4791 that carries RoCEv2. May be repeated.",
        .repeatable = true},
       {"link-speed", "SPEED",
        "Such as 100G, to turn pause quanta into time. Overrides the policy."},
       {"no-crc", "", "Do not verify CRCs."}}};
}

OptionGroup selection_options() {
  return {"Narrowing the report",
          {{.name = "host",
            .value = "HOST",
            .help = "Report only what concerns this address, subnet or name. May be repeated.",
            .repeatable = true},
           {.name = "qp",
            .value = "N",
            .help = "Report only what concerns this QP, in decimal or as 0x12; on iWARP, this TCP "
                    "port. May be repeated.",
            .repeatable = true}}};
}

bool complain_of_selectors(const std::vector<const CaptureReport*>& captures) {
  if (captures.empty()) return false;
  bool complained = false;
  for (const auto& unmatched : captures[0]->unmatched_selectors) {
    const auto lacks_it = [&](const CaptureReport* capture) {
      return capture->unmatched_selectors.contains(unmatched.first);
    };
    if (!std::all_of(captures.begin(), captures.end(), lacks_it)) continue;
    complain(unmatched.first + ": " + unmatched.second);
    complained = true;
  }
  return complained;
}

Option jobs_option() {
  return {"jobs", "N", "Use this many threads. The default is one a processor, up to 16.", 'j'};
}

RunOptions run_options(const Arguments& arguments) {
  RunOptions options;
  options.threads = arguments.number("jobs", 1, 1024).value_or(options.threads);
  options.policy = site_policy(arguments);
  if (arguments.has("link-speed")) {
    options.policy.link_speed = parse_link_speed(arguments.text("link-speed"));
  }
  Selection& selection = options.policy.selection;
  selection.hosts = arguments.texts("host");
  if (std::count(selection.hosts.begin(), selection.hosts.end(), "") != 0)
    throw UsageError{"--host takes an address, a subnet or a name"};
  for (const std::string& qp : arguments.texts("qp"))
    selection.qps.push_back(static_cast<std::uint32_t>(whole_number("qp", qp, 0, 0xffffff)));
  ReadOptions& read = options.read;
  read.filter = arguments.text("filter");
  if (arguments.has("from")) read.from = time_bound_option("from", arguments.text("from"));
  if (arguments.has("until")) read.until = time_bound_option("until", arguments.text("until"));
  if (read.from && read.until && read.from->relative == read.until->relative &&
      read.from->time > read.until->time) {
    throw UsageError{"--from is later than --until"};
  }
  for (const std::string& port : arguments.texts("roce-port")) {
    options.decode.roce_ports.push_back(
        static_cast<std::uint16_t>(whole_number("roce-port", port, 1, UINT16_MAX)));
  }
  options.decode.check_crcs = !arguments.has("no-crc");
  return options;
}

bool is_endless(const std::string& path) {
  struct stat file {};
  const int result = path == "-" ? fstat(STDIN_FILENO, &file) : stat(path.c_str(), &file);
  return result == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

Facts read_facts(const std::string& path, const RunOptions& options) {
  const InterruptStopsReading interrupt{is_endless(path)};
  ProgressBar bar{path};
  return gather_facts(*open_capture(path, options.read), options, {.progress = bar.hook()});
}

void warn_if_incomplete(const std::string& path, const Facts& facts) {
  for (const ReadProblem& problem : facts.capture.problems) complain(path + ": " + problem.message);
  if (!facts.limits.empty()) complain(path + ": a memory cap was reached; 'analyze' says which");
}

}  // namespace rdmascope
