#include "rules/unfollowed.h"

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

#include "model/counted/multipath_facts.h"
#include "model/counted/sflow_facts.h"
#include "wire/field.h"

namespace rdmascope {
namespace {

constexpr ValueName hiding_ethertypes[] = {{0x0800, "IPv4 with a broken header"},
                                           {0x86dd, "IPv6 with a broken header"},
                                           {0x8847, "MPLS with an unknown payload"},
                                           {0x8864, "PPPoE"},
                                           {0x88e5, "MACsec"},
                                           {0x88e7, "802.1ah"},
                                           {0x8903, "FabricPath"},
                                           {0x8909, "Cisco metadata"},
                                           {0x894f, "NSH"},
                                           {0x22f3, "TRILL"},
                                           {0xd28b, "Arista"}};
constexpr ValueName hiding_protocols[] = {{47, "GRE"},     {50, "IPsec"}, {51, "IPsec AH"},
                                          {97, "EtherIP"}, {115, "L2TP"}, {145, "NSH"}};
constexpr ValueName hiding_ports[] = {
    {1000, "PSP"},   {1701, "L2TP"},      {2152, "GTP"},
    {4341, "LISP"},  {4500, "IPsec"},     {4754, "GRE"},
    {4789, "VXLAN"}, {4790, "VXLAN-GPE"}, {4793, "Ultra Ethernet"},
    {6080, "GUE"},   {6081, "Geneve"},    {6343, "not sFlow 5"},
    {8472, "VXLAN"}, {37008, "TZSP"},     {51820, "WireGuard"}};

std::string wrapping_text(const Wrapping& wrapping) {
  const auto named = [&](const std::string& number, std::span<const ValueName> names) {
    const std::string_view name = name_of(names, wrapping.value);
    return name.empty() ? number : fmt::format("{} ({})", number, name);
  };
  switch (wrapping.field) {
    case Wrapping::Field::ethertype:
      return named(fmt::format("EtherType {:#06x}", wrapping.value), hiding_ethertypes);
    case Wrapping::Field::ip_protocol:
      return named(fmt::format("IP protocol {}", wrapping.value), hiding_protocols);
    case Wrapping::Field::udp_port:
      return named(fmt::format("UDP port {}", wrapping.value), hiding_ports);
    case Wrapping::Field::fragment:
      return "IP fragments";
    case Wrapping::Field::cut:
      return "frames cut inside their headers";
    default:
      return "an unknown link or record type";
  }
}

bool is_encrypted(const Wrapping& wrapping) {
  using By = Wrapping::Field;
  constexpr Wrapping ciphers[] = {{By::ethertype, 0x88e5}, {By::ip_protocol, 50},
                                  {By::udp_port, 1000},    {By::udp_port, 4500},
                                  {By::udp_port, 4793},    {By::udp_port, 51820}};
  return std::ranges::count(ciphers, wrapping) != 0;
}

std::string advice_on_wrapping(const Wrapping& wrapping, const Facts& facts) {
  if (is_encrypted(wrapping)) {
    return "Capture where the traffic is not encrypted: on the host's RDMA device, or by a mirror "
           "inside the switch.";
  }
  if (wrapping.field == Wrapping::Field::fragment) {
    return "Raise the MTU of the tunnel or of the path to the collector, or have the mirror cut "
           "its "
           "copies short. If the RoCE packets themselves are fragments, lower the RDMA MTU, since "
           "no NIC reassembles them.";
  }
  if (wrapping.field != Wrapping::Field::cut) {
    return "See in Wireshark what these frames are. If they wrap RDMA, capture where it is not "
           "wrapped, or strip the outer headers (editcap -C). If not, leave them out with "
           "--filter.";
  }
  if (facts.census.count(PacketKind::sflow) != 0)
    return "Capture sFlow with no snap length, since each datagram holds many samples.";
  return "The snap length is too short to show the transport headers. Capture again with -s 128 or "
         "more, and 256 for tunnels.";
}

bool counts_pauses(const SflowFacts& sflow) {
  return std::ranges::any_of(sflow.pauses, [](const auto& entry) {
    return std::ranges::any_of(entry.second.rise, [](const auto& rise) { return rise > 0U; });
  });
}

}  // namespace

bool holds_rdma(const Facts& facts) {
  const Totals& totals = facts.totals;
  const auto* sflow = facts.find<SflowFacts>();
  return totals.rdma_packets + totals.pfc_frames + totals.pause_frames +
                 facts.census.count(PacketKind::link_control) +
                 facts.census.count(PacketKind::uet) !=
             0 ||
         !facts.streams.empty() ||
         (sflow != nullptr &&
          (sflow->rdma_samples + sflow->rdma_discards != 0 || counts_pauses(*sflow)));
}

std::string why_only_counted(const Facts& facts) {
  const Census& census = facts.census;
  const auto* sflow = facts.find<SflowFacts>();
  const std::uint64_t followed = census.count(PacketKind::rdma) + facts.totals.iwarp_fpdus;
  const auto is_telling = [&](std::uint64_t count) {
    return is_telling_share(count, count + followed);
  };
  if (sflow != nullptr && is_telling(sflow->rdma_samples + sflow->rdma_discards)) {
    return "The sFlow shows only a sample of the packets, so loss, resends and stalls cannot be "
           "judged from it. Capture at a host's port to tell.";
  }
  const std::uint64_t mrc = census.count(PacketKind::mrc);
  const std::uint64_t uet = census.count(PacketKind::uet);
  if (!is_telling(mrc + uet)) return {};
  return fmt::format(
      "The {} packets are counted but their PSNs are not followed, so a stall or a silent loss "
      "would go unseen.",
      mrc != 0 && uet != 0 ? "MRC and Ultra Ethernet"
                           : multipath_name(mrc != 0 ? PacketKind::mrc : PacketKind::uet));
}

bool needs_whole_streams(const Rule& rule) {
  constexpr Topics of_streams = topic::transport | topic::handshakes | topic::bad_packets |
                                topic::traffic_classes | topic::congestion;
  return (rule.reads & of_streams) != 0 && (rule.reads & (topic::path | topic::subnet)) == 0;
}

UndecodedFrames undecoded_frames(const Facts& facts) {
  constexpr std::size_t most_listed = 16;
  std::map<Wrapping, Sightings> by_kind = facts.census.undecoded;
  if (facts.census.unreadable) by_kind[{Wrapping::Field::cut}].add(facts.census.unreadable);
  std::vector<std::pair<Wrapping, Sightings>> kinds(by_kind.begin(), by_kind.end());
  std::ranges::stable_sort(kinds, std::greater{},
                           [](const auto& kind) { return kind.second.count; });
  UndecodedFrames undecoded;
  std::vector<std::string> names;
  for (const auto& [wrapping, frames] : kinds) {
    undecoded.frames.add(frames);
    names.push_back(wrapping_text(wrapping));
    if (names.size() <= most_listed)
      undecoded.evidence.push_back({{"what", names.back()}, {"frames", frames.count}});
  }
  undecoded.kinds = listed(names, 3);
  if (!kinds.empty()) undecoded.advice = advice_on_wrapping(kinds[0].first, facts);
  return undecoded;
}

std::string UndecodedFrames::sentence(std::uint64_t all_frames) const {
  return fmt::format("{} of {} ({}) could not be looked into, and may hold RDMA: {}.",
                     grouped(frames.count), counted(all_frames, "frame"),
                     percent(frames.count, all_frames), kinds);
}

}  // namespace rdmascope
