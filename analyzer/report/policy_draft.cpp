#include "report/policy_draft.h"

#include <algorithm>
#include <set>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope {
namespace {

/// The classes that a capture's RDMA uses.
struct SeenClasses {
  CodeSet data_dscp;
  CodeSet control_dscp;
  CodeSet cnp_dscp;
  /// Of RoCE data, and of the tags on all data and ACKs in the data's class.
  CodeSet priorities;
  CodeSet tags;
  std::set<Address> hosts;
};

SeenClasses seen_classes(const Facts& facts, const Policy& given) {
  SeenClasses seen;
  TrafficList control;
  for_each_conversation(facts, given, [&](const Conversation& hosts) {
    control.insert(control.end(), hosts.acks.begin(), hosts.acks.end());
    for (const ClassTraffic* traffic : hosts.cnps) {
      if (traffic->marking.dscp) seen.cnp_dscp.insert(*traffic->marking.dscp);
    }
    for (const ClassTraffic* traffic : hosts.data) {
      if (hosts.is_light(*traffic)) {
        control.push_back(traffic);
        continue;
      }
      if (traffic->marking.dscp) seen.data_dscp.insert(*traffic->marking.dscp);
      if (traffic->marking.pcp) seen.tags.insert(*traffic->marking.pcp);
      if (traffic->is_roce()) seen.priorities.insert(traffic->priority.value);
    }
  });
  for (const ClassTraffic* traffic : control) {
    const ClassMarking& marking = traffic->marking;
    if (marking.dscp && !seen.data_dscp.contains(*marking.dscp)) {
      seen.control_dscp.insert(*marking.dscp);
    } else if (marking.pcp) {
      seen.tags.insert(*marking.pcp);
    }
  }
  for (const Stream& stream : facts.streams) seen.hosts.insert({stream.src, stream.dst});
  return seen;
}

class Draft {
 public:
  void line(std::string_view text) { text_ += fmt::format("{}\n", text); }
  void setting(bool active, std::string_view key, std::string_view value,
               std::string_view comment) {
    line(fmt::format("{:<34} # {}", fmt::format("{}{} = {}", active ? "" : "# ", key, value),
                     comment));
  }
  /// Commented out, with a usual value, if the capture shows none.
  void codes(std::string_view key, const CodeSet& codes, std::string_view usual,
             std::string_view comment) {
    setting(!codes.empty(), key, codes.empty() ? std::string{usual} : list_of(codes),
            codes.empty() ? fmt::format("{}; not seen here", comment) : std::string{comment});
  }
  static std::string list_of(const CodeSet& codes) {
    return fmt::format("[{}]", fmt::join(codes, ", "));
  }
  std::string text() && { return std::move(text_); }

 private:
  std::string text_;
};

void draft_speed(const Facts& facts, const Policy& given, Draft& draft) {
  LinkSpeed speed{100'000'000'000};
  if (!facts.fabric.pauses.empty()) speed = facts.fabric.pauses[0].speed;
  for (const CaptureInterface& interface : facts.capture.interfaces) {
    if (interface.speed >= 1'000'000 && interface.speed <= 100'000'000'000'000) {
      speed = {interface.speed, SpeedSource::interface};
    }
  }
  if (given.link_speed != 0) speed = {given.link_speed, SpeedSource::given};
  draft.setting(speed.stated(), "link_speed", fmt::format("\"{}G\"", speed.bits_per_second / 1e9),
                speed.stated()                         ? "sets the length of a pause"
                : speed.source == SpeedSource::assumed ? "sets the length of a pause; not seen here"
                                                       : "inferred; check it and uncomment it");
}

void draft_priorities(const SeenClasses& seen, const Facts& facts, Draft& draft) {
  if (seen.tags == CodeSet{0} && seen.data_dscp != CodeSet{0} && !seen.data_dscp.empty()) {
    draft.setting(true, "trust", "\"dscp\"", "the VLAN tags carry PCP 0");
  } else if (!seen.tags.empty() && seen.tags != CodeSet{0}) {
    CodeSet priorities = seen.priorities;
    priorities.insert(seen.tags.begin(), seen.tags.end());
    draft.codes("data_priorities", priorities, "", "from the VLAN tags");
  }
  const std::optional<unsigned> advertised = advertised_lossless(0, facts);
  const unsigned paused = facts.totals.pause_frames == 0 ? paused_priorities(facts) : 0;
  const CodeSet lossless = codes_in(advertised.value_or(paused));
  const bool covers = std::includes(lossless.begin(), lossless.end(), seen.priorities.begin(),
                                    seen.priorities.end());
  if (!lossless.empty()) {
    draft.setting(covers, "lossless_priorities", Draft::list_of(lossless),
                  fmt::format("from {}{}", advertised ? "DCBX" : "the PFC frames",
                              covers ? "" : "; RoCE seems to use another"));
  } else {
    const bool marked = !seen.priorities.empty() && !seen.priorities.contains(0);
    draft.setting(false, "lossless_priorities",
                  Draft::list_of(marked ? seen.priorities : CodeSet{3}),
                  "no PFC or DCBX shows them; [] means lossy by design");
  }
}

}  // namespace

std::string draft_policy(const std::string& path, const Facts& facts, const Diagnosis& diagnosis,
                         const Policy& given) {
  constexpr std::size_t most_hosts = 8;
  const SeenClasses seen = seen_classes(facts, given);
  Draft draft;
  draft.line(fmt::format("# An rdmascope policy drawn from {}.", printable(path)));
  draft.line("# Check each value against your design, then pass the file with --policy.");
  std::set<std::string> faults;
  for (const Finding& finding : diagnosis.findings) {
    if (finding.severity > Severity::note) faults.insert(finding.rule);
  }
  if (!faults.empty()) {
    draft.line(fmt::format("# CAUTION: the capture is not healthy ({}).", fmt::join(faults, ", ")));
  }

  draft.line("\n[fabric]");
  draft_speed(facts, given, draft);
  draft.codes("data_dscp", seen.data_dscp, "[26]",
              seen.data_dscp.contains(0) ? "RDMA data; 0 is best effort" : "RDMA data");
  if (!seen.control_dscp.empty()) {
    draft.codes("control_dscp", seen.control_dscp, "",
                "also allowed for ACKs and light control QPs");
  }
  draft.codes("cnp_dscp", seen.cnp_dscp, "[48]", "congestion notifications");
  draft_priorities(seen, facts, draft);
  draft.setting(facts.totals.cnps != 0, "congestion_control", "\"dcqcn\"",
                "or \"none\" for PFC alone");

  draft.line("\n[hosts]");
  const HostNames& names = diagnosis.names;
  std::size_t listed_hosts = 0;
  for (const Address& host : seen.hosts) {
    if (++listed_hosts > most_hosts) break;
    const auto name = names.names.find(host);
    draft.line(fmt::format(
        "# \"{}\" = {}", host.text(),
        Json(name != names.names.end() ? name->second : fmt::format("node{:02}", listed_hosts))
            .dump()));
  }

  draft.line("\n[budgets]  # the most that a capture may show; these are this one's figures");
  for (const TotalsKey& key : totals_keys) {
    if (key.name == "retransmitted_packets" || key.name == "rnr_naks" || key.name == "pfc_frames") {
      draft.line(fmt::format("# {} = {}", key.name, facts.totals.*key.member));
    }
  }
  draft.line("\n[required]  # the least");
  draft.line(fmt::format("# {} = 1", facts.totals.cnps != 0 ? "cnps" : "rdma_packets"));
  return std::move(draft).text();
}

}  // namespace rdmascope
