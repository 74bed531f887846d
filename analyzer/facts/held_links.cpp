#include "facts/held_links.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace rdmascope {
namespace {

constexpr Nanos shortest_hold = millisecond;
constexpr std::size_t most_crossings = 64;

/// The devices that send pauses or LLDP, by interface.
using Talkers = std::map<std::uint16_t, std::set<Mac>>;

Talkers talkers_in(const FabricFacts& facts) {
  Talkers talkers;
  for (const LldpSpeaker& speaker : facts.speakers) talkers[speaker.interface].insert(speaker.mac);
  for (const Pauses& pauses : facts.pauses) talkers[pauses.interface].insert(pauses.sender);
  return talkers;
}

/// The device at the other end: the one that sends the held traffic, or else the only other that
/// speaks on the interface.
Mac waiter_of(const Pauses& pauses, const FabricFacts& facts, const Talkers& talkers) {
  const std::set<Mac>& all = talkers.at(pauses.interface);
  const Mac only_other = all.size() != 2                 ? 0
                         : *all.begin() == pauses.sender ? *all.rbegin()
                                                         : *all.begin();
  if (!pauses.direction_known) return only_other;
  std::map<Mac, std::uint64_t> bytes;
  for (const ClassId id : pauses.classes)
    bytes[facts.classes[id].src_mac] += facts.classes[id].bytes;
  const auto most = std::max_element(bytes.begin(), bytes.end(),
                                     [](auto& a, auto& b) { return a.second < b.second; });
  return most != bytes.end() ? most->first : only_other;
}

LinkEnd link_end(Mac mac, const FabricFacts& facts) {
  for (const LldpSpeaker& speaker : facts.speakers) {
    if (speaker.mac == mac && mac != 0) return {mac, speaker.dcbx.chassis};
  }
  return {mac};
}

}  // namespace

std::vector<HeldLink> find_held_links(const FabricFacts& facts) {
  std::vector<HeldLink> links;
  const Talkers talkers = talkers_in(facts);
  for (const Pauses& pauses : facts.pauses) {
    if (pauses.longest.duration() < shortest_hold || pauses.overruns.back().keeps_going()) continue;
    HeldLink& link = links.emplace_back();
    link.interface = pauses.interface;
    link.priority = pauses.priority;
    link.pauser = link_end(pauses.sender, facts);
    link.waiter = link_end(waiter_of(pauses, facts, talkers), facts);
    link.span = pauses.longest;
    for (const ClassId id : pauses.classes) {
      const ClassTraffic& traffic = facts.classes[id];
      // Otherwise the class may be any link's, or run the other way.
      const bool crosses = pauses.direction_known || traffic.interface == pauses.interface;
      if (crosses && link.crossings.size() < most_crossings) {
        link.crossings.push_back({traffic.src, traffic.dst, traffic.ttl});
      }
    }
  }
  return links;
}

void add_links(FabricFacts& into, const FabricFacts& other, Nanos clock_offset, bool clocks_aligned,
               const std::string& file_name) {
  const Nanos offset = std::clamp(clock_offset, 1 - latest_time, latest_time);
  for (HeldLink link : other.held_links) {
    link.point = printable(file_name);
    link.aligned = clocks_aligned;
    for (Nanos* time : {&link.span.first.time, &link.span.last.time}) {
      *time = std::clamp<Nanos>(std::min(*time, latest_time) - offset, 0, latest_time);
    }
    into.held_links.push_back(std::move(link));
  }
}

}  // namespace rdmascope
