#include <string>
#include <vector>

#include "analysis/hosts/host_survey.h"
#include "base/error.h"
#include "base/text.h"
#include "capture/joined.h"
#include "capture_options.h"
#include "command.h"
#include "output_file.h"
#include "pcapng_output.h"
#include "report/hosts/host_rows.h"
#include "rules/selection.h"
#include "run/diagnose.h"
#include "run/inputs.h"
#include "terminal.h"

namespace rdmascope {
namespace {

HostListing host_listing(const std::string& name, Facts facts, const Policy& policy) {
  warn_if_incomplete(name, facts);
  std::vector<PairTraffic> pairs = traffic_by_pair(facts);
  Diagnosis diagnosis = judge(facts, policy);
  if (const auto& selected = diagnosis.selected) {
    std::erase_if(pairs, [&](const PairTraffic& pair) {
      const std::size_t ends = selected->hosts.count(pair.src) + selected->hosts.count(pair.dst);
      return ends < (policy.selection.hosts.empty() ? 2U : 1U);
    });
  }
  return {make_report(name, std::move(facts), std::move(diagnosis), policy), std::move(pairs)};
}

int run_hosts(const Arguments& arguments) {
  if (arguments.operands().empty()) throw UsageError{"name a capture file or a folder"};
  const RunOptions options = run_options(arguments);
  const std::vector<Input> inputs = find_captures(arguments.operands()).inputs;
  std::vector<std::string> read_paths = input_paths(arguments);
  for (const Input& input : inputs) read_paths.push_back(input.path);
  OutputFile output{arguments.text("output", "-"), read_paths};

  int status = exit_clean;
  std::vector<HostListing> listings;
  std::vector<std::string> pieces;
  for (const Input& input : inputs) {
    try {
      if (!input.error.empty()) throw InputError{input.error};
      if (arguments.has("join")) {
        pieces.push_back(input.path);
      } else {
        listings.push_back(
            host_listing(input.path, read_facts(input.path, options), options.policy));
      }
    } catch (const InputError& error) {
      complain(error.what());
      status = exit_trouble;
    }
  }
  if (!pieces.empty()) {
    listings.push_back(host_listing(listed(arguments.operands(), 3),
                                    gather_facts(*open_joined(pieces, options.read), options),
                                    options.policy));
  }
  if (listings.empty()) return exit_trouble;

  const std::string name = arguments.text("output");
  const std::string format = arguments.text("format", name.ends_with(".csv")    ? "csv"
                                                      : name.ends_with(".json") ? "json"
                                                                                : "text");
  if (format == "csv") {
    write_hosts_csv(listings, output.stream());
  } else if (format == "json") {
    write_hosts_json(listings, output.stream());
  } else {
    write_hosts_text(listings, output.is_standard_output() ? standard_output_style() : TextStyle{},
                     output.stream());
  }
  output.commit();
  std::vector<const CaptureReport*> captures;
  captures.reserve(listings.size());
  for (const HostListing& listing : listings) captures.push_back(&listing.capture);
  return complain_of_selectors(captures) ? exit_trouble : status;
}

}  // namespace

namespace commands {
extern const Command hosts{
    .name = "hosts",
    .operands = "CAPTURE...",
    .summary = "List what each host, and each pair of hosts, sent and waited for",
    .description =
        "Gives a row for each address, and one for each direction between two. Captures are listed "
        "apart, since two of them may hold the same packets.",
    .options = {{"Output",
                 {{"format",
                   "FORMAT",
                   "The default is text, or what the extension of -o implies.",
                   'f',
                   {"text", "csv", "json"}},
                  output_option(),
                  pieces_option()}},
                capture_options(),
                selection_options()},
    .run = run_hosts};
}  // namespace commands
}  // namespace rdmascope
