#include <set>

#include "rules/rule.h"
#include "rules/subnet_wording.h"

namespace rdmascope::rules {
namespace {

constexpr std::size_t most_changes_in_evidence = 32;

void report_reroute(const SubnetModel& model, const TableUpdate& update, Verdicts& out) {
  const std::vector<TableChange> changes = changes_of(model, update);
  std::set<NodeId> switches;
  Finding finding;
  finding.cite(update.trap);
  finding.cite(update.span.first);
  finding.cite(update.span.last);
  Json listed_changes = Json::array();
  for (const TableChange& change : changes) {
    if (switches.insert(change.node).second) finding.frames.push_back(change.frame);
    if (listed_changes.size() == most_changes_in_evidence) continue;
    const std::uint64_t guid = model.topology.node(change.node).guid;
    listed_changes.push_back({{"switch", guid != 0 ? Json(guid_text(guid)) : Json()},
                              {"lid", change.lid},
                              {"from_port", exit_json(change.from)},
                              {"to_port", exit_json(change.to)}});
  }
  if (changes.empty()) {
    finding.summary =
        fmt::format("The subnet manager wrote {} {}; what they held before is not in the capture.",
                    counted(update.writes, "table block"), out.when(update.span));
  } else {
    finding.subject = switches.size() == 1 ? label_of(model.topology, *switches.begin())
                                           : counted(switches.size(), "switch", "switches");
    finding.summary =
        fmt::format("{} {} {}: {}.", counted(changes.size(), "table entry", "table entries"),
                    update.writes != 0 ? "changed" : "turned out to have changed",
                    out.when(update.span), changes_text(model.topology, changes));
  }
  finding.evidence = {{"entries_changed", changes.size()},
                      {"switches", switches.size()},
                      {"blocks_written", update.writes}};
  if (update.trap.frame != 0 && update.writes != 0) {
    const Nanos reaction = Span{update.trap, update.span.last}.duration();
    finding.summary +=
        fmt::format(" From the trap to the last write took {}.", human_duration(reaction));
    finding.evidence["trap_to_last_write_s"] = to_seconds(reaction);
  }
  finding.evidence["changes"] = std::move(listed_changes);
  out.add(std::move(finding));
}

}  // namespace

extern const Rule reroute{
    .id = "reroute",
    .severity = Severity::note,
    .meaning = "Entries of the switches' forwarding tables changed.",
    .details =
        "Writes less than a second apart are one reroute. Filling the tables for the first time, "
        "or writing what they already hold, is none. The time from trap 128 to the last write is "
        "how long traffic on a failed link had no path.",
    .advice =
        "Nothing, if a link or a node came or went. If unrelated routes move each time, enable "
        "OpenSM's routing cache (use_ucast_cache). QPs survive a reroute if their timeout times "
        "their retry count outlasts it.",
    .blame = "Nobody by itself: a reroute answers a change in the subnet.",
    .reads = topic::subnet,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      if (!facts.subnet.model) return;
      for (const TableUpdate& update : facts.subnet.model->table_updates) {
        if (is_reroute(update)) report_reroute(*facts.subnet.model, update, out);
      }
    }};

}  // namespace rdmascope::rules
