#include "rules/switch_reports.h"

#include "wire/sflow/drop_reasons.h"

namespace rdmascope {

std::string switch_port_text(const SwitchPort& port, const SflowFacts& sflow) {
  const auto name = sflow.port_names.find(port);
  return name == sflow.port_names.end()
             ? fmt::format("port {}", port.index)
             : fmt::format("port {} (ifIndex {})", name->second, port.index);
}

std::string drop_reason_text(std::uint32_t reason) {
  const std::string_view name = name_of(sflow::drop_reasons, reason);
  return name.empty() ? fmt::format("code {}", reason) : std::string{name};
}

void report_counted_storms(const Facts& facts, Verdicts& out) {
  const auto* sflow = facts.find<SflowFacts>();
  if (sflow == nullptr) return;
  for (const auto& [port, pauses] : sflow->pauses) {
    if (!pauses.storms) continue;
    const std::string where = switch_port_text(port, *sflow);
    Finding finding;
    finding.subject = fmt::format("switch {}, {}", out.host(port.agent), where);
    finding.identify_by(fmt::format("switch={}/port={}", port.agent.text(), port.index));
    finding.cite(pauses.storms);
    // Nothing shows whose traffic the port carries, so the storm explains nothing else.
    finding.hosts = {port.agent};
    finding.summary = fmt::format(
        "The PFC watchdog of switch {} detected {} on {}, by the sFlow counters sent {}.",
        out.host(port.agent), counted(pauses.storms.count, "pause storm"), where,
        out.when(pauses.storms.span));
    finding.blame = fmt::format(
        "The device on {} of {} or, if that is a switch, whatever blocks it further on.", where,
        out.host(port.agent));
    finding.evidence = {
        {"switch", port.agent.text()}, {"port", port.index}, {"storms", pauses.storms.count}};
    out.add(std::move(finding));
  }
}

}  // namespace rdmascope
