#include <fmt/format.h>

#include <iomanip>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "capture/frames_up_to.h"
#include "capture_options.h"
#include "command.h"
#include "options/node_names.h"
#include "options/times.h"
#include "progress.h"
#include "report/subnet/subnet_dot.h"
#include "report/subnet/subnet_json.h"
#include "report/subnet/subnet_tables.h"
#include "report/subnet/subnet_text.h"
#include "report_outputs.h"
#include "rules/subnet_names.h"
#include "run/diagnose.h"
#include "terminal.h"

namespace rdmascope {
namespace {

/// A bare whole number is a frame, so a time in whole seconds needs its unit.
bool is_frame_number(const std::string& text) {
  return text.starts_with("0x") || text.find_first_not_of("0123456789-+, ") == std::string::npos;
}

Facts read_subnet_facts(const std::string& path, const RunOptions& options,
                        std::optional<std::uint64_t> last) {
  if (!last) return read_facts(path, options);
  ProgressBar bar{path};
  FramesUpTo source{open_capture(path, options.read), static_cast<FrameNumber>(*last)};
  Facts facts = gather_facts(source, options, {.progress = bar.hook()});
  bar.erase();
  if (!source.reached_last())
    complain(fmt::format("{}: the capture ends before frame {}, so this is its last state", path,
                         *last));
  return facts;
}

struct SubnetView {
  NodeId chosen_switch = no_node;
  std::optional<Route> route;
  Lid from = 0;
  Lid to = 0;
  /// Empty for the whole subnet.
  std::vector<Table> tables;
};

SubnetView view_of(const SubnetModel& model, Nanos start, const Arguments& arguments) {
  const Topology& topology = model.topology;
  SubnetView view;
  if (arguments.has("switch")) {
    view.chosen_switch = port_named(topology, arguments.text("switch"), "switch").node;
    const Node& node = topology.node(view.chosen_switch);
    if (node.table.blocks.empty()) {
      throw InputError{fmt::format(
          fmt::runtime(node.is_switch() ? "--switch: the capture does not show the table of {}"
                                        : "--switch: {} is not a switch"),
          label_of(topology, view.chosen_switch))};
    }
    view.tables = switch_tables(model, view.chosen_switch);
  }
  if (arguments.has("timeline")) view.tables.push_back(timeline_table(model, start));
  if (arguments.has("route")) {
    const std::string ends = arguments.text("route");
    const std::string source = ends.substr(0, ends.find(','));
    view.from = lid_named(topology, source);
    view.to = lid_named(topology, ends.substr(source.size() + 1));
    view.route = trace_route(topology, port_named(topology, source, "route"), view.to);
    view.tables.push_back(route_table(topology, *view.route, view.from, view.to));
  }
  return view;
}

int report_unreadable_subnet(const std::string& path, const std::string& error,
                             ReportOutputs& outputs) {
  complain(error);
  outputs.set_writer("dot", [&](const Report&, const TextStyle&, std::ostream& out) {
    out << "graph subnet {\n  label=" << std::quoted(printable(error)) << ";\n}\n";
  });
  return outputs.write(CaptureReport{.path = path, .error = error});
}

int run_subnet(const Arguments& arguments) {
  const std::string& path = arguments.only_operand("capture file");
  const bool at_time = arguments.has("at") && !is_frame_number(arguments.text("at"));
  const std::optional<std::uint64_t> last_frame =
      at_time ? std::nullopt : arguments.number("at", 1, UINT32_MAX);
  if (arguments.has("route") && arguments.text("route").find(',') == std::string::npos) {
    throw UsageError{
        "--route takes both ends with a comma between them, such as 6,7 or node01,node02"};
  }
  RunOptions options = run_options(arguments);
  if (at_time) {
    if (options.read.until) throw UsageError{"give a time to --at or to --until, not to both"};
    options.read.until = time_bound_option("at", arguments.text("at"));
  }
  ReportOutputs outputs{arguments};
  Facts facts;
  try {
    facts = read_subnet_facts(path, options, last_frame);
  } catch (const InputError& error) {
    return report_unreadable_subnet(path, error.what(), outputs);
  }
  const auto model =
      facts.subnet.model ? facts.subnet.model : std::make_shared<const SubnetModel>();
  const Nanos start = facts.census.span.first.time;
  const SubnetView view = view_of(*model, start, arguments);
  if (!view.tables.empty()) warn_if_incomplete(path, facts);

  CaptureReport capture = diagnose(path, std::move(facts), options.policy);
  capture.tables.insert(capture.tables.begin(), view.tables.begin(), view.tables.end());
  capture.streamed_details["subnet"] = [&](std::ostream& out) {
    Json extras = Json::object();
    if (view.route) extras["route"] = route_json(model->topology, *view.route, view.from, view.to);
    write_subnet_json(*model, start, view.chosen_switch, extras, out);
  };
  outputs.set_writer("text", [&](const Report& report, const TextStyle& style, std::ostream& out) {
    if (view.tables.empty()) return write_whole_subnet(report.captures[0], *model, style, out);
    write_titled_tables(view.tables, style, out);
    if (view.route) out << route_verdict(model->topology, *view.route, view.to) << '\n';
  });
  outputs.set_writer("dot", [&](const Report&, const TextStyle&, std::ostream& out) {
    write_subnet_dot(model->topology, view.route ? view.route->exits : std::vector<PortRef>{}, out);
  });
  return outputs.write(std::move(capture));
}

}  // namespace

namespace commands {
extern const Command subnet{
    .name = "subnet",
    .operands = "CAPTURE",
    .summary = "Rebuild an InfiniBand subnet's nodes, links and routes",
    .description =
        "Shows what ibnetdiscover, iblinkinfo, ibroute and ibtracert would have shown, from the "
        "management packets in a capture. The subnet manager's link shows the most. A NODE is a "
        "LID, a node GUID, a node description or its first word.",
    .options = {{"What to show",
                 {{"at", "FRAME|TIME",
                   "The subnet as it stood after this frame (120), or at this time (2.5, 3s, "
                   "2026-03-01T12:00:00Z)."},
                  {"switch", "NODE", "One switch's forwarding table, and each change to it."},
                  {"route", "NODE,NODE", "The route from one to the other, hop by hop."},
                  {"timeline", "", "Only the timeline of events."}}},
                report_options({"dot"}),
                capture_options()},
    .run = run_subnet};
}  // namespace commands
}  // namespace rdmascope
