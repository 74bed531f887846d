#include "facts/held_links.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace rdmascope {
namespace {

constexpr Nanos shortest_hold = millisecond;
constexpr std::size_t most_crossings = 64;

/// The device at the other end: the one that sends the held traffic, or else the only other that
/// speaks on the interface.
Mac waiter_of(const Pauses& pauses, const FabricFacts& facts) {
  std::set<Mac> others;
  for (const LldpSpeaker& speaker : facts.speakers) {
    if (speaker.interface == pauses.interface) others.insert(speaker.mac);
  }
  for (const Pauses& other : facts.pauses) {
    if (other.interface == pauses.interface) others.insert(other.sender);
  }
  others.erase(pauses.sender);
  if (!pauses.direction_known) return others.size() == 1 ? *others.begin() : 0;
  std::map<Mac, std::uint64_t> bytes;
  for (const ClassId id : pauses.classes)
    bytes[facts.classes[id].src_mac] += facts.classes[id].bytes;
  const auto most = std::max_element(bytes.begin(), bytes.end(),
                                     [](auto& a, auto& b) { return a.second < b.second; });
  return most != bytes.end() ? most->first : others.size() == 1 ? *others.begin() : 0;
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
  for (const Pauses& pauses : facts.pauses) {
    if (pauses.longest.duration() < shortest_hold || pauses.overruns.back().keeps_going()) continue;
    HeldLink& link = links.emplace_back();
    link.interface = pauses.interface;
    link.priority = pauses.priority;
    link.pauser = link_end(pauses.sender, facts);
    link.waiter = link_end(waiter_of(pauses, facts), facts);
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
