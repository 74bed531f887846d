#include <fmt/format.h>

#include <algorithm>
#include <iomanip>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "capture_options.h"
#include "command.h"
#include "progress.h"
#include "report/sections/sections.h"
#include "report/subnet/subnet_dot.h"
#include "report/subnet/subnet_json.h"
#include "report/subnet/subnet_tables.h"
#include "report/text/text_report.h"
#include "report_outputs.h"
#include "terminal.h"

namespace rdmascope {
namespace {

/// The frames of another source, up to a given one.
class FramesUpTo : public FrameSource {
 public:
  FramesUpTo(std::unique_ptr<FrameSource> source, FrameNumber last)
      : source_{std::move(source)}, last_{last} {}

  bool next(FrameBatch& batch) override {
    if (passed_ || !source_->next(batch)) return false;
    passed_ = batch.frames.back().number >= last_;
    std::erase_if(batch.frames, [&](const Frame& frame) { return frame.number > last_; });
    return !batch.frames.empty();
  }
  const CaptureInfo& info() const override { return source_->info(); }
  std::optional<double> progress() const override { return source_->progress(); }
  bool reached_last() const { return passed_; }

 private:
  std::unique_ptr<FrameSource> source_;
  FrameNumber last_;
  bool passed_ = false;
};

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

/// The port that a LID, a GUID, a description or a description's first word names.
PortRef port_named(const Topology& topology, const std::string& word, const std::string& option) {
  std::vector<NodeId> exact;
  std::vector<NodeId> by_first_word;
  std::vector<std::string_view> descriptions;
  const bool is_number =
      word.starts_with("0x") ||
      (!word.empty() && word.find_first_not_of("0123456789") == std::string::npos);
  if (is_number || word.starts_with("lid:")) {
    const std::uint64_t number =
        whole_number(option, is_number ? word : word.substr(4), 1, UINT64_MAX);
    if (const PortRef holder = number <= permissive_lid ? topology.holder_of(number) : PortRef{})
      return holder;
    if (!topology.by_guid.contains(number))
      throw InputError{
          fmt::format("--{}: the capture shows no node with LID or GUID {}", option, word)};
    exact.push_back(topology.by_guid.at(number));
  }
  for (NodeId id = 0; id < topology.nodes.size() && !is_number; ++id) {
    const std::string& description = topology.nodes[id].description;
    if (description.empty()) continue;
    descriptions.push_back(description);
    if (description == word) exact.push_back(id);
    if (description.starts_with(word + ' ')) by_first_word.push_back(id);
  }
  const std::vector<NodeId>& found = exact.empty() ? by_first_word : exact;
  if (found.empty()) {
    throw InputError{fmt::format(
        "--{}: the capture shows no node called '{}'{}", option, printable(word),
        descriptions.empty() ? ""
                             : fmt::format("; the nearest is '{}'", nearest(word, descriptions)))};
  }
  if (found.size() > 1) {
    std::vector<std::string> labels(found.size());
    std::transform(found.begin(), found.end(), labels.begin(),
                   [&](NodeId id) { return topology.label(id); });
    throw InputError{
        fmt::format("--{}: '{}' could be {}; give a LID", option, printable(word), listed(labels))};
  }
  for (const auto& [number, port] : topology.node(found[0]).ports) {
    if (port.lids.base != 0) return {found[0], number};
  }
  return {found[0], 0};
}

/// A LID stands for itself, held or not: where the tables send a stray LID is worth asking.
Lid lid_named(const Topology& topology, const std::string& word) {
  const std::string digits = word.starts_with("lid:") ? word.substr(4) : word;
  const bool is_lid =
      digits.starts_with("0x")
          ? digits.size() <= 6
          : !digits.empty() && digits.find_first_not_of("0123456789") == std::string::npos;
  if (is_lid) return whole_number("route", digits, 1, first_multicast_lid - 1);
  const PortRef port = port_named(topology, word, "route");
  const Lid lid = topology.port(port).lids.base;
  if (!is_unicast(lid))
    throw InputError{
        fmt::format("--route: the capture shows no unicast LID for {}", topology.name(port.node))};
  return lid;
}

/// What --switch, --route and --timeline pick out.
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
          topology.label(view.chosen_switch))};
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

void write_titled_tables(const std::vector<Table>& tables, const TextStyle& style,
                         std::ostream& out) {
  const char* gap = "";
  for (const Table& table : tables) {
    if (table.rows.empty() && &table != &tables.front()) continue;
    out << std::exchange(gap, "\n") << painted(table.title, Ink::bold, style) << '\n';
    out << (table.rows.empty() ? "  None in this capture.\n" : table_text(table, style, 2));
  }
}

void write_whole_subnet(const CaptureReport& capture, const SubnetModel& model,
                        const TextStyle& style, std::ostream& out) {
  out << painted(printable(capture.path), Ink::bold, style) << '\n';
  for (const std::string& line : capture.overview) out << wrapped(line, style.width, "  ", 2);
  if (!model.traffic.empty()) {
    out << '\n';
    write_titled_tables(subnet_tables(model, capture.span.first.time, SIZE_MAX), style, out);
  } else {
    out << wrapped(
        "It holds no InfiniBand management packets. Capture the subnet manager's link during a "
        "sweep, or any link while ibnetdiscover runs on it.",
        style.width, "  ", 2);
  }
  if (!capture.findings.empty()) out << '\n' << findings_text(capture, style);
  for (const Inconclusive& check : capture.inconclusive) {
    if (check.rule != "unreachable-lid" && check.rule != "routing-loop") continue;
    out << '\n'
        << wrapped(fmt::format("Cannot tell ({}): {}", check.rule, check.reason), style.width, "",
                   2);
  }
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
  const std::optional<std::uint64_t> last_frame = arguments.number("at", 1, UINT32_MAX);
  if (arguments.has("route") && arguments.text("route").find(',') == std::string::npos) {
    throw UsageError{
        "--route takes both ends with a comma between them, such as 6,7 or node01,node02"};
  }
  const RunOptions options = run_options(arguments);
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

  CaptureReport capture = make_report(path, std::move(facts), options.policy);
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
        "management packets in a capture. "
        "The subnet manager's link shows the most. A NODE is a LID, a node GUID, a node "
        "description or its first word.",
    .options = {{"What to show",
                 {{"at", "FRAME",
                   "The subnet as it stood after this frame; later frames are not read."},
                  {"switch", "NODE", "One switch's forwarding table, and each change to it."},
                  {"route", "NODE,NODE", "The route from one to the other, hop by hop."},
                  {"timeline", "", "Only the timeline of events."}}},
                report_options({"dot"}),
                capture_options()},
    .run = run_subnet};
}  // namespace commands
}  // namespace rdmascope
