#include "rules/rule.h"
#include "rules/subnet_wording.h"
#include "wire/management/notice.h"

namespace rdmascope::rules {
namespace {

Finding about_port(const Topology& topology, Lid lid, std::uint8_t port) {
  Finding finding;
  finding.subject = label_of_lid(topology, lid) +
                    (port == perf::all_ports ? ", all ports" : fmt::format(" port {}", port));
  finding.identify_by(fmt::format("lid={},port={}", lid, port));
  finding.evidence = {{"lid", lid}, {"port", port}};
  const PortRef holder = topology.holder_of(lid);
  if (holder && topology.node(holder.node).type == NodeType::adapter)
    finding.hosts = {Address::lid(lid)};
  finding.blame_network(finding.hosts);
  finding.blame = fmt::format("The link at {}.", finding.subject);
  return finding;
}

void report_counters(const Topology& topology, Lid lid, std::uint8_t port, const PortErrors& errors,
                     Verdicts& out) {
  if (errors.first == PortErrors::Values{} && errors.rise == decltype(errors.rise){}) return;
  Finding finding = about_port(topology, lid, port);
  std::vector<std::string> rising;
  std::vector<std::string> standing;
  bool physical = false;
  for (std::size_t i = 0; i < perf::error_counter_count; ++i) {
    const perf::ErrorCounter& counter = perf::error_counters[i];
    if (errors.first[i] == 0 && errors.rise[i] == 0) continue;
    const bool saturated = errors.last[i] == (1U << counter.field->bits.count) - 1;
    const std::string last = grouped(errors.last[i]) + (saturated ? " (the counter's limit)" : "");
    if (errors.rise[i] == 0) {
      standing.push_back(
          fmt::format("{} {}", counter.plural,
                      errors.last[i] == 0 ? grouped(errors.first[i]) + " (then cleared)" : last));
    } else if (errors.first[i] + errors.rise[i] == errors.last[i]) {
      rising.push_back(
          fmt::format("{} from {} to {}", counter.plural, grouped(errors.first[i]), last));
    } else {
      rising.push_back(fmt::format("{} by {}", counter.plural, grouped(errors.rise[i])));
    }
    // A counter at its limit cannot show a rise.
    physical |= counter.physical && (saturated || to_seconds(errors.readings.span.duration()) <
                                                      out.threshold("steady_s"));
    finding.counters.push_back({CounterId::port_counter, counter.name, finding.subject});
    finding.evidence[counter.name] = {
        {"first", errors.first[i]}, {"last", errors.last[i]}, {"rise", errors.rise[i]}};
  }
  finding.cite(errors.readings);
  finding.cite(errors.readings.span.last);
  finding.evidence["rising"] = !rising.empty();
  if (!rising.empty()) {
    finding.summary =
        fmt::format("Errors rose in {}: {}.", human_duration(errors.readings.span.duration()),
                    listed(rising, rising.size()));
    if (!standing.empty())
      finding.summary += fmt::format(" Not rising: {}.", listed(standing, standing.size()));
  } else {
    finding.summary = fmt::format("The port has counted {}. ", listed(standing, standing.size()));
    finding.summary +=
        errors.readings.count == 1
            ? "One reading cannot tell how old they are."
            : fmt::format("None rose in {}.", human_duration(errors.readings.span.duration()));
    finding.confidence = Confidence::medium;
    if (!physical) finding.severity = Severity::note;
  }
  out.add(std::move(finding));
}

void check_port_errors(const Facts& facts, const Policy&, Verdicts& out) {
  if (!facts.subnet.model) return;
  const SubnetModel& model = *facts.subnet.model;
  for (const auto& [port, errors] : model.port_errors)
    report_counters(model.topology, port.first, port.second, errors, out);
  for (const auto& [trap, sightings] : model.other_traps) {
    if (!notice::is_port_fault(trap.number)) continue;
    Finding finding = about_port(model.topology, trap.issuer, trap.port);
    finding.variant += fmt::format(",trap={}", trap.number);
    finding.cite(sightings);
    finding.summary = fmt::format("The port sent trap {} ({}) {}, {}.", trap.number,
                                  name_of(notice::trap_names, trap.number),
                                  counted(sightings.count, "time"), out.when(sightings.span));
    finding.evidence["trap"] = trap.number;
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule port_errors{
    .id = "port-errors",
    .severity = Severity::warning,
    .meaning = "A port's error counters are rising or are not zero, or it sent an error trap.",
    .details =
        "The counters come from PortCounters responses, such as perfquery and ibqueryerrors draw. "
        "Any rise is a warning, and so is a count of physical errors of unknown age. Counts that "
        "hold steady, and old counts of discards or link failures, which any reboot leaves behind, "
        "are a note. Traps 129 to 131 count too. PortXmitWait measures congestion and is no error.",
    .advice =
        "Clear the counters (perfquery -R LID PORT) and read them again under load. Symbol, "
        "receive and integrity errors and link recoveries mean a bad cable, transceiver or port; "
        "discards mean a dead link or lasting congestion further on.",
    .thresholds = {{"steady_s", 10, "Counters that do not rise for this long are only a note."}},
    .explains = {"packet-loss", "ack-timeout", "bad-crc"},
    .reads = topic::subnet,
    .check = check_port_errors};

}  // namespace rdmascope::rules
