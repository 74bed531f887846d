#include "rules/rule.h"
#include "rules/subnet_wording.h"

namespace rdmascope::rules {
namespace {

const char* class_text(Lid lid) {
  switch (class_of(lid)) {
    case LidClass::multicast:
      return "in the multicast range";
    case LidClass::permissive:
      return "the permissive LID of directed routes";
    default:
      return "reserved";
  }
}

void report_bad_port(const Topology& topology, const BadLid& bad, Verdicts& out) {
  const bool lasts = bad.ended.frame == 0;
  const std::string flaw = is_unicast(bad.lids.base)
                               ? fmt::format("not a multiple of {} as its LMC of {} requires",
                                             bad.lids.count(), bad.lids.lmc)
                               : class_text(bad.lids.base);
  Finding finding;
  finding.subject = node_name(topology, bad.port.node);
  finding.hosts = {Address::lid(lasts ? bad.lids.base : bad.moved_to)};
  finding.identify_by(port_key(topology, bad.port));
  finding.cite(bad.found);
  finding.cite(bad.ended);
  finding.summary = fmt::format("Port {} reported {} {}, which is {}. ", bad.port.number,
                                lid_text(bad.lids.base), out.when(bad.found), flaw);
  finding.summary +=
      lasts ? "Nothing has corrected it."
            : fmt::format("It got {} {}.", lid_text(bad.moved_to), out.when(bad.ended));
  finding.evidence = {{"lid", bad.lids.base},
                      {"lmc", bad.lids.lmc},
                      {"port", port_json(topology, bad.port)},
                      {"repaired", !lasts}};
  out.add(std::move(finding));
}

void report_bad_headers(Lid lid, const BadAddressing& bad, bool is_source, Verdicts& out) {
  const Address wrong = Address::lid(lid);
  const Address other = Address::lid(bad.other_lid);
  Finding finding = is_source ? out.about(wrong, other) : out.about(other, wrong);
  finding.cite(bad.packets);
  finding.summary = fmt::format("{} {} {}, which is {}, {}.", counted(bad.packets.count, "packet"),
                                is_source ? "came from" : "went to", lid_text(lid), class_text(lid),
                                out.when(bad.packets.span));
  if (!is_source && class_of(lid) == LidClass::multicast)
    finding.summary += " Only UD may be multicast.";
  if (!is_source) {
    finding.blame_host(other);
    finding.advice =
        "The application put a wrong LID in its QP or address handle. Check how it exchanges "
        "addresses, and that the peer's port was Active when it read its LID.";
  }
  finding.filter = fmt::format("rdma.lrh.{} == {} && frame.number >= {} && frame.number <= {}",
                               is_source ? "slid" : "dlid", lid, bad.packets.span.first.frame,
                               bad.packets.span.last.frame);
  finding.evidence = {
      {"lid", lid}, {"field", is_source ? "slid" : "dlid"}, {"packets", bad.packets.count}};
  out.add(std::move(finding));
}

}  // namespace

extern const Rule invalid_lid{
    .id = "invalid-lid",
    .severity = Severity::error,
    .meaning = "A port holds, or a packet carries, a LID that it may not.",
    .details =
        "A port's LID lies in 1 to 0xbfff and is a multiple of 2^LMC. A packet comes from such a "
        "LID, and goes to one or, on UD, to a multicast LID. It counts even when later repaired. A "
        "port that has not been given a LID yet, a switch's external ports, SMPs with LID 0 or "
        "0xffff, and packets with a bad CRC are left alone.",
    .advice =
        "Make the subnet manager sweep (pkill -HUP opensm) so that it gives the port a LID again, "
        "and look for what set it: ibportstate, a second master, or a damaged guid2lid file.",
    .blame =
        "Whatever gave that port its LID: the subnet manager, or a setting by hand. A capture from "
        "before would tell.",
    .explains = {"no-response", "outage", "ack-timeout", "unreachable-lid"},
    .reads = topic::subnet,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for (const auto& [lid, bad] : facts.subnet.bad_sources)
        report_bad_headers(lid, bad, true, out);
      for (const auto& [lid, bad] : facts.subnet.bad_destinations)
        report_bad_headers(lid, bad, false, out);
      if (!facts.subnet.model) return;
      for (const BadLid& bad : facts.subnet.model->bad_lids)
        report_bad_port(facts.subnet.model->topology, bad, out);
    }};

}  // namespace rdmascope::rules
