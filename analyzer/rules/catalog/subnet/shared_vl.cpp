#include <array>
#include <functional>
#include <set>

#include "rules/rule.h"
#include "rules/subnet_wording.h"

namespace rdmascope::rules {
namespace {

struct BusyLevels {
  std::vector<unsigned> levels;
  std::array<std::uint64_t, lane_count> bytes{};
  std::array<Moment, lane_count> first{};
  std::uint64_t total = 0;
};

BusyLevels busy_levels(const LaneUses& uses, const Verdicts& out) {
  BusyLevels busy;
  std::array<std::uint64_t, lane_count> packets{};
  for (unsigned level = 0; level < lane_count; ++level) {
    Span firsts;
    for (const LaneUse& use : uses[level]) {
      packets[level] += use.packets;
      busy.bytes[level] += use.bytes;
      firsts.include(use.first);
    }
    busy.first[level] = firsts.first;
    busy.total += busy.bytes[level];
  }
  for (unsigned level = 0; level < lane_count; ++level) {
    const double share =
        100.0 * static_cast<double>(busy.bytes[level]) / static_cast<double>(busy.total);
    if (static_cast<double>(packets[level]) >= out.threshold("min_packets") &&
        share >= out.threshold("min_share_percent"))
      busy.levels.push_back(level);
  }
  return busy;
}

void check_lanes(const Facts& facts, const Policy&, Verdicts& out) {
  if (!facts.subnet.lanes) return;
  const LaneUses& uses = *facts.subnet.lanes;
  const BusyLevels busy = busy_levels(uses, out);
  if (busy.levels.size() < 2) return;
  // The same levels meet on many links, and are reported for the first.
  std::set<std::vector<unsigned>> reported;
  const auto check_link = [&](const std::function<std::string()>& place,
                              const std::function<bool(unsigned, unsigned)>& travels_on) {
    for (unsigned lane = 0; lane < lane_count - 1; ++lane) {
      std::vector<unsigned> levels = busy.levels;
      std::erase_if(levels, [&](unsigned level) { return !travels_on(level, lane); });
      if (levels.size() < 2 || !reported.insert(levels).second) continue;
      Finding finding;
      std::vector<std::string> shares;
      for (const unsigned level : levels) {
        shares.push_back(fmt::format(
            "SL {} ({} of the bytes)", level,
            percent(static_cast<double>(busy.bytes[level]), static_cast<double>(busy.total))));
        finding.cite(busy.first[level]);
      }
      finding.variant = fmt::format("sl={}", fmt::join(levels, ","));
      finding.subject = fmt::format("VL {}", lane);
      finding.summary = fmt::format(
          "{} share VL {} on {}, so when one of them waits for credits the others wait too.",
          listed(shares, lane_count), lane, place());
      finding.evidence = {{"vl", lane}, {"service_levels", levels}};
      out.add(std::move(finding));
    }
  };
  check_link([] { return "the captured link"; },
             [&](unsigned level, unsigned lane) { return uses[level][lane].packets != 0; });
  if (!facts.subnet.model) return;
  const Topology& topology = facts.subnet.model->topology;
  for (NodeId id = 0; id < topology.nodes.size(); ++id) {
    for (const auto& entry : topology.nodes[id].ports) {
      const std::optional<std::uint64_t>& map = entry.second.sl_to_vl;
      const bool carries_data =
          !entry.second.is_down() && (entry.first != 0 || !topology.nodes[id].is_switch());
      if (!map || !carries_data) continue;
      check_link(
          [&] {
            return label_of(topology, PortRef{id, entry.first});
          },
          [&](unsigned level, unsigned lane) {
            return smp::sl_to_vl::lane_of(*map, level) == lane;
          });
    }
  }
}

}  // namespace

extern const Rule shared_vl{
    .id = "shared-vl",
    .severity = Severity::note,
    .meaning = "Busy service levels travel on the same virtual lane.",
    .details =
        "Credits are kept for each lane, so service levels are isolated only if their lanes "
        "differ. The lane is read from the packets' LRHs, and for other links from any SL-to-VL "
        "tables in the capture. A table that maps idle levels together raises nothing.",
    .advice =
        "If these classes should not hold each other up, enable QoS in the subnet manager (opensm "
        "-Q) and give each its own lane in qos_sl2vl, within the lanes that the ports support.",
    .blame = "The subnet manager's table of service levels to virtual lanes.",
    .thresholds = {{"min_packets", 10, "A busy service level has at least this many packets."},
                   {"min_share_percent", 5, "And at least this share of the payload."}},
    .reads = topic::subnet,
    .check = check_lanes};

}  // namespace rdmascope::rules
