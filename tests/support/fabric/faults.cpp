#include "support/fabric/faults.h"

#include <algorithm>
#include <random>

namespace rdmascope::test {
namespace {

constexpr std::uint64_t gigabit = 1'000'000'000;

Scenario healthy_scenario(std::uint32_t seed) {
  struct Link {
    std::uint64_t gigabits;
    std::uint32_t mtu;
  };
  constexpr Link links[] = {{25, 4096},  {10, 1024}, {100, 4096}, {40, 2048},
                            {200, 4096}, {25, 1024}, {400, 4096}};
  constexpr Nanos cnp_gaps[] = {4 * microsecond, 16 * microsecond, 50 * microsecond,
                                100 * microsecond};
  std::mt19937 random{seed};
  const auto pick = [&](std::uint32_t choices) { return static_cast<int>(random() % choices); };
  const Link& link = links[seed % std::size(links)];
  Scenario scenario{.seed = seed, .link_speed = link.gigabits * gigabit, .mtu = link.mtu};
  if (pick(2) == 0) scenario.wire = Wire::roce_v2_ipv6;
  if (pick(2) == 0) scenario.vlan = 100;
  scenario.addressing = static_cast<Addressing>(pick(3));
  scenario.dcbx = static_cast<DcbxForm>(pick(3));
  // The paper's constants, or those that NVIDIA documents.
  if (pick(2) == 0) scenario.dcqcn = {0, false, microsecond, 5.0 / 1024, 300 * microsecond, true};
  scenario.dcqcn.cnp_gap = cnp_gaps[pick(4)];
  scenario.dcqcn.paced_by_host = pick(2) == 0;
  scenario.senders = 2 + pick(7);
  scenario.qps_per_sender = 1 + pick(3);
  scenario.stagger = 200 * microsecond * pick(3);
  scenario.reads = pick(4) == 0;
  return scenario;
}

void allow_loss(Scenario& scenario) {
  scenario.reads = false;
  scenario.ack_timeout = 4'096 << 8;
}

}  // namespace

Scenario scenario_of(Fault fault, std::uint32_t seed) {
  Scenario scenario = healthy_scenario(seed);
  const DcbxForm some_dcbx = seed % 2 == 0 ? DcbxForm::ieee : DcbxForm::cee;
  switch (fault) {
    case Fault::none:
      if (seed % 3 == 0) scenario.tcp_sender = 1;
      if (scenario.link_speed <= 100 * gigabit) scenario.duration = 8 * millisecond;
      break;
    case Fault::receiver_sends_no_cnp:
      scenario.receiver_notifies = false;
      break;
    case Fault::sender_ignores_cnps:
      scenario.senders_react = false;
      break;
    case Fault::data_not_ecn_capable:
      scenario.ecn_capable = false;
      break;
    case Fault::switch_does_not_mark:
      scenario.switch_marks = false;
      break;
    case Fault::dscp_typed_as_tos:
      scenario.data_dscp = 26 >> 2;
      allow_loss(scenario);
      break;
    case Fault::switch_rewrites_dscp:
      scenario.remark_from = 600 * microsecond;
      break;
    case Fault::pfc_on_another_priority:
      scenario.switch_lossless = scenario.hosts_advertise = 1 << 4;
      scenario.dcbx = some_dcbx;
      allow_loss(scenario);
      break;
    case Fault::tcp_in_the_same_queue:
      scenario.senders = 1;
      scenario.tcp_sender = 3;
      scenario.data_dscp = 0;
      scenario.ecn_capable = false;
      scenario.dcbx = DcbxForm::none;
      allow_loss(scenario);
      break;
    case Fault::cnps_in_the_data_class:
      scenario.cnp_dscp = scenario.data_dscp;
      break;
    case Fault::hosts_advertise_other_pfc:
      scenario.hosts_advertise = 1 << 3 | 1 << 4;
      scenario.dcbx = some_dcbx;
      break;
    case Fault::global_pause:
      scenario.global_pause = true;
      scenario.dcbx = DcbxForm::none;
      break;
    case Fault::pfc_storm:
      scenario.receiver_stall = 150 * millisecond;
      break;
    case Fault::sender_ignores_pauses:
      scenario.senders_obey_pauses = scenario.switch_marks = false;
      allow_loss(scenario);
      break;
    case Fault::deadlock:
      scenario.ring = true;
      // Only LLDP shows which bridge ports belong together.
      if (scenario.addressing == Addressing::bridged) scenario.dcbx = some_dcbx;
      scenario.reads = scenario.switch_marks = false;
      scenario.stagger = 50 * microsecond;
      scenario.duration = 30 * millisecond;
      break;
  }
  return scenario;
}

Scenario small_scenario_of(Fault fault, std::uint32_t seed) {
  Scenario scenario = scenario_of(fault, seed);
  scenario.link_speed = 10 * gigabit;
  scenario.mtu = 4096;
  return scenario;
}

Trace merged_taps(const Outcome& outcome) {
  Trace merged;
  for (std::size_t tap = 0; tap < outcome.taps.size(); ++tap) {
    for (const Record& record : outcome.taps[tap].trace)
      merged.emplace_back(record).interface = tap;
  }
  std::stable_sort(merged.begin(), merged.end(), [](auto& a, auto& b) { return a.time < b.time; });
  return merged;
}

void write_fabric_capture(const std::string& path, Fault fault, std::uint32_t seed, Tap tap) {
  write_pcap(path, simulate(scenario_of(fault, seed)).taps[tap].trace);
}

void write_incast_capture(const std::string& path, std::uint64_t packets) {
  Scenario scenario{.link_speed = 100 * gigabit, .mtu = 1024, .senders = 16, .qps_per_sender = 4};
  scenario.duration = static_cast<Nanos>(packets) * 90;
  write_pcap(path, simulate(scenario).taps[receiver_tap].trace);
}

}  // namespace rdmascope::test
